"""The hot loops, compiled by Numba and cached on disk. They take arrays and check nothing."""
