"""What `convert` did."""

import math
from dataclasses import dataclass


def _badness(error: float) -> float:
    return math.inf if math.isnan(error) else error


def _size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e5 else f"{count:,} bytes"


@dataclass(frozen=True)
class LayerReport:
    """One converted layer."""

    name: str
    in_features: int
    out_features: int
    #: Of its weights. Layers that share weights each report them.
    bytes_before: int
    bytes_after: int
    #: The relative root-mean-square error of its output, on random input.
    error: float


@dataclass(frozen=True)
class Report:
    """A whole conversion. `print` gives a summary."""

    layers: tuple[LayerReport, ...]
    #: Why each linear layer that is left was left, by its name.
    skipped: dict[str, str]
    #: Of all the model's parameters and buffers, counting shared ones once.
    bytes_before: int
    bytes_after: int

    @property
    def error(self) -> float:
        """The largest error of any layer."""
        return max((layer.error for layer in self.layers), key=_badness, default=0.0)

    def __str__(self) -> str:
        count = len(self.layers)
        summary = (
            f"converted {count} layer{'' if count == 1 else 's'}; the model went from "
            f"{_size(self.bytes_before)} to {_size(self.bytes_after)}"
        )
        if self.layers:
            worst = max(self.layers, key=lambda layer: _badness(layer.error))
            mean = sum(layer.error for layer in self.layers) / count
            summary += f"; relative error {mean:.2g} on average"
            if worst.error and count > 1:
                summary += f", and {worst.error:.2g} in {worst.name}"
        lines = [summary]
        for why in dict.fromkeys(self.skipped.values()):
            first, *others = (name for name, reason in self.skipped.items() if reason == why)
            more = f" and {len(others)} more" if others else ""
            lines.append(f"left {first or 'the layer'}{more}: {why}")
        return "\n".join(lines)
