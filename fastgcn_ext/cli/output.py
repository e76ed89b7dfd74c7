"""What commands print: results on stdout, progress and notes on stderr."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table


class _Console(Console):
    def show_cursor(self, show: bool = True) -> bool:
        """Never hides it: a command that a signal ends could not bring it back."""
        return False


def console(stderr: bool = False) -> Console:
    """A console that takes strings literally, since file and node names may look like markup."""
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def progress() -> Progress:
    """Progress bars on stderr that show on a terminal only and vanish when done.

    Task descriptions are markup: pass a file's name through `rich.markup.escape`.
    """
    stderr = console(stderr=True)
    return Progress(
        console=stderr, disable=not stderr.is_terminal, transient=True, redirect_stdout=False
    )


def print_json(result: Any) -> None:
    """Print `result` as strict JSON, with null for NaN and the infinities."""
    print(json.dumps(_finite(result), indent=2, allow_nan=False), flush=True)


def print_fields(fields: Mapping[str, object]) -> None:
    """Print names and values in two columns."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold")
    table.add_column(overflow="fold")
    for name, value in fields.items():
        table.add_row(name, str(value))
    console().print(table)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], names: int = 1) -> None:
    """The first `names` columns are set left, and figures right. No cell is cut or wrapped."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        table.add_column(name, justify="left" if index < names else "right")
    for row in rows:
        table.add_row(*row)
    out = console()
    out.width = max(out.width, out.measure(table, options=out.options.update_width(999)).maximum)
    out.print(table)


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
