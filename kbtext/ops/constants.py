"""Numerical constants that TensorFlow code and the CPU kernels share."""

# The floor under the argument of a square root, and under a divisor. Numba caches the kernels with
# this value compiled in, so delete `kbtext/ranking/__pycache__` after changing it.
EPSILON = 1e-30
