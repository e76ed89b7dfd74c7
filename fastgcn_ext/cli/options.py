"""Options that several commands share."""

from typing import Annotated

import torch
import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print only JSON on stdout.")]
DeviceName = Annotated[str, typer.Option("--device", help="cpu, cuda, cuda:1 and so on.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seed of all random choices.")]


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
