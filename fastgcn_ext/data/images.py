"""Saving a Matplotlib figure in the format that its file's name asks for."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

from fastgcn_ext.data.atomic import atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = ("png", "svg", "pdf", "jpg")


def image_format(path: Path) -> str:
    extension = path.suffix.lower().removeprefix(".")
    if extension not in _FORMATS:
        raise ValueError(f"cannot plot to {path}: it must end in one of {', '.join(_FORMATS)}")
    return extension


def save_figure(path: Path, figure: "Figure", dpi: int) -> None:
    # Drawn in memory first: the PDF writer seeks, and hides a full disk behind errors of its own.
    figure.savefig(image := io.BytesIO(), format=image_format(path), dpi=dpi)
    with atomic_write(path) as stream:
        stream.write(image.getbuffer())
