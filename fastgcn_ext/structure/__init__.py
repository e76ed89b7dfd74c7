"""Sparse patterns prepared for the kernels, and their cache. Nothing here is differentiable."""
