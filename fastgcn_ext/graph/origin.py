"""Noticing that a graph's values have lost touch with the parameter they were taken from."""

import torch
from torch import Tensor

from fastgcn_ext._modes import is_plain


class Origin:
    """A learnable tensor, of which a graph holds a view or, if it is COO, perhaps a copy."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor
        self._stamp = _stamp(tensor)

    @staticmethod
    def of(given: object, values: Tensor | None) -> "Origin | None":
        if not isinstance(given, Tensor) or given is values or not is_plain(values):
            return None
        return Origin(given) if given.requires_grad else None

    def check(self) -> None:
        if is_plain() and _stamp(self._tensor) != self._stamp:
            raise ValueError(
                "the parameter that this graph was built from has new memory, which the graph "
                "cannot follow: build it anew after each update"
            )


def _stamp(tensor: Tensor) -> tuple[int, int]:
    if tensor.layout is torch.sparse_coo:
        return tensor._values().untyped_storage()._cdata, tensor._version
    values = tensor if tensor.layout is torch.strided else tensor.detach().values()
    return values.untyped_storage()._cdata, int(values.storage_offset())
