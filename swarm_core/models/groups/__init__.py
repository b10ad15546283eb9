"""Models written as a scalar step for one group, which numba compiles."""
