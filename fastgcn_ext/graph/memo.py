"""What a graph with fixed values remembers: its latest matrices and normalised forms."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import torch

from fastgcn_ext._modes import is_capturing, lasting

T = TypeVar("T")

_MOST_REMEMBERED = 8


def remember(
    memo: dict[Hashable, Any], key: Hashable, make: Callable[[], T], device: torch.device
) -> T:
    """The oldest goes first, so that ranks which ask for the same keys keep the same ones."""
    found = lasting(make)()
    if not is_capturing(device):  # or it would hold nothing until the first replay
        for oldest in list(memo)[: 1 - _MOST_REMEMBERED]:
            memo.pop(oldest, None)
        memo[key] = found
    return found
