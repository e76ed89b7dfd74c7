"""File readers, data sets and graph generators. Import the module that you need."""

from collections.abc import Callable

OnProgress = Callable[[float], None]
"""Called with the share of the work that is done, from 0 to 1."""
