"""Vectorized kernels, which run each operator inside a task as a few passes over whole columns."""
