"""pandas aligns its operands by their labels, and tilemul takes their values by position."""

import sys
import warnings
from typing import Any

# The axes of the product that an argument's index and columns, or a Series' index, run along.
_AXES = {"a": ("MK", "K"), "b": ("KN", "K")}
_AXES_OF_AN_ADDEND = ("MN", "N")


def warn_if_misaligned(arguments: list[tuple[str, Any]]) -> None:
    pandas = sys.modules.get("pandas")
    first: dict[str, tuple[str, Any]] = {}
    for name, value in arguments:
        if pandas is None or not isinstance(value, pandas.DataFrame | pandas.Series):
            continue
        of_frame, of_series = _AXES.get(name, _AXES_OF_AN_ADDEND)
        for axis, labels in zip(
            of_frame if value.ndim == 2 else of_series, value.axes, strict=True
        ):
            other, others = first.setdefault(axis, (name, labels))
            if len(labels) == len(others) and not labels.equals(others):
                warnings.warn(
                    f"{other} and {name} have different pandas labels along {axis}, which tilemul "
                    "ignores; align them with reindex, or pass .to_numpy() to go by position",
                    stacklevel=3,
                )
