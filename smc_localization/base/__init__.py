"""What every other part stands on: parameters, errors, files, kernels and threads."""
