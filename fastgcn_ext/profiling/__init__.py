"""Measuring kernels and layers beside their peers, for `fastgcn bench` and `fastgcn profile`."""
