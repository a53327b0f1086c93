"""Compilation and random numbers, for all kernels."""
