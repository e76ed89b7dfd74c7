"""Quantities as people read and write them."""

import re
from collections.abc import Mapping

_COUNTS = {"": 1, "k": 1e3, "M": 1e6, "G": 1e9}
_SIZES = {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}
_DURATIONS = {"us": 1e-6, "ms": 1e-3, "s": 1}


def count(value: float) -> str:
    return "".join(_scaled(value, _COUNTS))


def size(value: float | None) -> str:
    return "-" if value is None else " ".join(_scaled(value, _SIZES))


def duration(seconds: float | None) -> str:
    return "-" if seconds is None else " ".join(_scaled(seconds, _DURATIONS))


def ratio(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}x" if value < 10 else f"{value:.1f}x"


def parse_count(text: str) -> int:
    """`2500`, `40k` or `1.5M`."""
    match = re.fullmatch(r"(\d{1,30}(?:\.\d+)?)([kmg]?)", text.lower())
    if not match:
        raise ValueError(f"{text!r} is not a count such as 2500, 40k or 1.5M")
    return round(float(match[1]) * {k.lower(): v for k, v in _COUNTS.items()}[match[2]])


def _scaled(value: float, units: Mapping[str, float]) -> tuple[str, str]:
    """Three digits, in the largest unit that the value fills."""
    filled = [name for name, unit in units.items() if value >= 0.9995 * unit]
    name = filled[-1] if filled else next(iter(units))
    number = value / units[name]
    return f"{number:.3g}" if number < 999.5 else f"{number:.0f}", name
