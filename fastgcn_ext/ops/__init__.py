"""The ops in `torch.ops.fastgcn`, their derivatives, and the fused eager nodes beside them."""

from fastgcn_ext.ops import edge_dot, guards, product

__all__ = ["edge_dot", "guards", "product"]
