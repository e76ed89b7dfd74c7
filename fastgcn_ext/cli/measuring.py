"""Options and the progress bar that `fastgcn bench` and `fastgcn profile` share."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Literal

import torch
import typer

from fastgcn_ext._checks import COUNT_LIMITS
from fastgcn_ext.cli.output import progress

if TYPE_CHECKING:
    from fastgcn_ext.profiling.rows import Settings

GRAPH_HELP = "A graph file, or community, rmat, uniform or grid with a number of entries: rmat:10M."


def _positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter(f"{value} is not a positive number.")
    return value


Terms = Annotated[int, typer.Option("--K", min=2, max=COUNT_LIMITS["K"], help="Chebyshev terms.")]
DtypeName = Annotated[
    Literal["float32", "float64", "float16", "bfloat16"],
    typer.Option("--dtype", help="Of features and weights."),
]
Budget = Annotated[
    float, typer.Option(callback=_positive, help="Seconds of sampling for each measurement.")
]
Memory = Annotated[
    float | None,
    typer.Option(
        callback=_positive,
        help="Skip comparisons that would take the process past this many GiB. 8 on the CPU.",
    ),
]


def settings(dtype: str, budget: float, memory: float | None) -> "Settings":
    from fastgcn_ext.profiling.rows import Settings

    return Settings(getattr(torch, dtype), budget, memory_limit=memory and memory * 2**30)


@contextmanager
def stages(total: int) -> Iterator[Callable[[str], None]]:
    """A progress bar, and the function that moves it on by one named stage."""
    bars = progress()
    bars.live.auto_refresh = False  # a thread that redraws would disturb the timings
    with bars:
        task = bars.add_task("Starting", total=total + 1)
        yield lambda name: bars.update(task, advance=1, description=name, refresh=True)
