"""Sequential Monte Carlo for any model: weights, resampling, diagnostics and random streams.

Every function is a kernel that fills arrays it is given, so Python and other kernels call the
same code. Nothing here knows of robots.
"""
