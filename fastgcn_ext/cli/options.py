"""Options that several commands share."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import torch
import typer

from fastgcn_ext._checks import SIZE_LIMIT
from fastgcn_ext.data.atomic import check_writable


def countable(value: Any) -> Any:
    """The check for an option that counts something. As a `max`, it would clutter the help."""
    for count in value if isinstance(value, list | tuple) else [value or 0]:
        if count > SIZE_LIMIT:
            raise typer.BadParameter(f"{count} is more than the limit of {SIZE_LIMIT:,}.")
    return value


JsonFlag = Annotated[bool, typer.Option("--json", help="Print only JSON on stdout.")]
DeviceName = Annotated[str, typer.Option("--device", help="cpu, cuda, cuda:1 and so on.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seed of all random choices.")]

_FILE = "Graph file"
Undirected = Annotated[
    bool, typer.Option("--undirected", help="Join each pair both ways.", rich_help_panel=_FILE)
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header",
        help="Whether an edge list's first row is a header. Inferred by default.",
        rich_help_panel=_FILE,
    ),
]
Weights = Annotated[
    str | None,
    typer.Option(
        help="The weight column's name, yes or no. Inferred by default.", rich_help_panel=_FILE
    ),
]
TextIds = Annotated[
    bool,
    typer.Option("--text-ids", help="Take every spelling as a node.", rich_help_panel=_FILE),
]
FileFormat = Annotated[
    str | None,
    typer.Option(
        "--format",
        help="edge-list, matrix-market, metis or arrays. By default the extension decides.",
        rich_help_panel=_FILE,
    ),
]


def reading_options(
    undirected: bool, header: bool | None, weights: str | None, text_ids: bool, format: str | None
) -> dict[str, Any]:
    """The options of the graph file, as `read_graph` takes them."""
    return {
        "undirected": undirected,
        "header": header,
        "weights": {"yes": True, "no": False}.get(weights or "", weights),
        "text_ids": text_ids,
        "format": format,
    }


def check_files(outputs: Mapping[str, Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace an input."""
    taken = {os.path.realpath(path) for path in inputs if path}
    for option, path in outputs.items():
        if path:
            check_writable(path)
            if os.path.realpath(path) in taken:
                raise ValueError(f"--{option} {path} would overwrite another file of this command")
            taken.add(os.path.realpath(path))


def parse_device(name: str) -> torch.device:
    """The device called `name`, if this machine has it."""
    try:
        device = torch.device(name)
    except RuntimeError:
        raise ValueError(f"--device {name} is not a device; try cpu, cuda or cuda:1") from None
    if device.type == "cpu":
        return torch.device("cpu")  # tensors on "cpu:1" say that they are on "cpu"
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    present = accelerator is not None and accelerator.type == device.type
    count = torch.accelerator.device_count() if present else 0
    if not 0 <= (device.index or 0) < count:
        raise ValueError(
            f"--device {name}: torch {torch.__version__} finds {count} {device.type} devices"
        )
    return device
