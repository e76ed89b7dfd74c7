"""The check that two contenders computed the same thing."""

from collections.abc import Sequence

import torch
from torch import Tensor

TOLERANCES = {torch.float64: 1e-10, torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 8e-2}
_BLOCK = 1 << 20  # elements compared at a time, so that a large result is never copied whole


class DisagreementError(RuntimeError):
    """Two contenders' results differ, so their times cannot be compared."""


class Expected:
    """The first results that it is shown, which later ones must match in every element.

    Sums round in proportion to their terms, not to their result, so an element may be off by a
    share of its row's largest magnitude plus that of a typical row.
    """

    def __init__(self) -> None:
        self._results: list[Tensor] | None = None
        self._scales: list[Tensor] = []

    def check(self, results: Sequence[Tensor], who: str) -> None:
        if self._results is None:
            self._results = [result.detach() for result in results]
            self._scales = [_row_scales(result) for result in self._results]
            return
        if len(results) != len(self._results):
            raise DisagreementError(f"{who}: {len(results)} results, not {len(self._results)}")
        for index, (ours, scale) in enumerate(zip(self._results, self._scales, strict=True)):
            theirs = results[index].detach()
            where = f"{who}: result {index}"
            if theirs.shape != ours.shape:
                raise DisagreementError(f"{where} has shape {theirs.shape}, not {ours.shape}")
            pairs = zip(_blocks(theirs), _blocks(ours), strict=True)
            errors = torch.cat([(a - b).abs_().amax(1) for a, b in pairs])
            wrong = ~(errors <= max(TOLERANCES[ours.dtype], TOLERANCES[theirs.dtype]) * scale)
            if wrong.any():
                row = int(wrong.nonzero()[0])
                raise DisagreementError(
                    f"{where} differs in {int(wrong.sum())} rows, first in row {row}, by "
                    f"{errors[row]:.3g} among values of about {scale[row]:.3g}"
                )


def _blocks(result: Tensor) -> Sequence[Tensor]:
    rows = result.flatten(0, -2) if result.dim() > 1 else result.reshape(-1, 1)
    return rows.split(max(1, _BLOCK // rows.shape[1]))


def _row_scales(result: Tensor) -> Tensor:
    largest = torch.cat([block.abs().amax(1) for block in _blocks(result)]).float()
    return largest + largest.mean()
