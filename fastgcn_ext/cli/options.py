"""Options that several commands share."""

from typing import Annotated, Any

import torch
import typer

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


def parse_device(name: str) -> torch.device:
    """The device called `name`, if this machine has it."""
    try:
        device = torch.device(name)
    except RuntimeError:
        raise ValueError(f"--device {name} is not a device; try cpu, cuda or cuda:1") from None
    if device.type == "cpu":
        return device
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    present = accelerator is not None and accelerator.type == device.type
    count = torch.accelerator.device_count() if present else 0
    if (device.index or 0) >= count:
        raise ValueError(
            f"--device {name}: torch {torch.__version__} finds {count} {device.type} devices"
        )
    return device
