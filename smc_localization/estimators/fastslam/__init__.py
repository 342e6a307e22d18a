"""FastSLAM 2.0 with a joint Gaussian beside the particles."""
