"""The layer that `convert` puts in the place of `nn.Linear` and `Conv1D`."""

from typing import Any

import torch
from torch import nn

import tilemul
from tilemul import _tilemul

from ._linear_operator import linear
from ._read_only import ReadOnlyTensor, expanded
from ._weights import Recipe, as_tensor


class Linear(nn.Module):
    """y = x @ W + bias, with W packed and frozen. y has the type of x. `convert` makes these.

    Its state is `bias` and `packed_weight`, a uint8 buffer with the bytes of a packed file.
    Gradients reach x and the bias.
    """

    in_features: int
    out_features: int
    packed_weight: torch.Tensor
    bias: nn.Parameter | None
    precision: str
    # Plain values, so that a pickled model depends on no private class.
    _weights: str | torch.dtype | None
    _group_size: int | None
    _weight_dtype: torch.dtype
    _weight_is_inputs_first: bool

    def __init__(self) -> None:
        raise TypeError("make a torch.nn.Linear, and pass it to tilemul.torch.convert")

    @classmethod
    def _take_over(
        cls, layer: nn.Module, packed: torch.Tensor, recipe: Recipe, inputs_first: bool
    ) -> None:
        """Turns `layer` into one of these. It keeps its bias, hooks and other attributes."""
        weight = layer._parameters.pop("weight")
        assert weight is not None
        inputs, outputs = weight.shape if inputs_first else reversed(weight.shape)
        layer.__class__ = cls
        layer.register_buffer("packed_weight", packed)
        vars(layer).update(
            in_features=inputs,
            out_features=outputs,
            precision=recipe.precision,
            _weights=recipe.weights,
            _group_size=recipe.group_size,
            _weight_dtype=weight.dtype,
            _weight_is_inputs_first=inputs_first,
        )

    def forward(self, input: torch.Tensor) -> torch.Tensor:  # noqa: A002 (nn.Linear's name)
        # Module.__getattr__ takes a microsecond for each.
        packed: Any = self._buffers["packed_weight"]
        bias = self._parameters["bias"] if "bias" in self._parameters else self.bias  # noqa: SIM401
        return linear(input, packed, bias, self.out_features, False, self.precision)

    @property
    def packed(self) -> tilemul.Packed:
        """A copy of the weights, [in_features, out_features]."""
        return tilemul.Packed.from_bytes(self.packed_weight, verify=False)

    @property
    def weight(self) -> torch.Tensor:
        """Reads like the old layer's weight. Assigning a tensor packs it in the same way."""
        if torch.compiler.is_compiling():
            # A graph can hold this, and drops it if only its type or shape is used.
            identity = torch.eye(self.in_features, dtype=self._weight_dtype, device="cpu")
            matrix = linear(identity, self.packed_weight, None, self.out_features, False, "full")
            return matrix if self._weight_is_inputs_first else matrix.T
        shape = (self.in_features, self.out_features)
        turned = shape if self._weight_is_inputs_first else (shape[1], shape[0])
        return ReadOnlyTensor(turned, self._weight_dtype, self._expand)

    def _expand(self) -> torch.Tensor:
        matrix = self.packed if self._weight_is_inputs_first else self.packed.T
        wide = torch.promote_types(self._weight_dtype, torch.float32)
        return torch.from_numpy(matrix.dequantize(wide)).to(self._weight_dtype)

    def _pack(self, weight: torch.Tensor) -> torch.Tensor:
        if not isinstance(weight, torch.Tensor) or weight.shape != self.weight.shape:
            raise ValueError(f"weight must be a tensor of shape {tuple(self.weight.shape)}")
        values = expanded(weight).detach()
        matrix = values if self._weight_is_inputs_first else values.T
        self._recipe().require_fits(matrix)
        return as_tensor(self._recipe().pack(matrix))

    def _recipe(self) -> Recipe:
        return Recipe(self._weights, self._group_size, self.precision)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "weight":
            name, value = "packed_weight", self._pack(value)
        super().__setattr__(name, value)

    def _apply(self, fn: Any, *args: Any, **kwargs: Any) -> Any:
        # Models cast their activations to `weight.dtype`, so it follows `model.to(dtype)`.
        self._weight_dtype = fn(torch.empty(0, dtype=self._weight_dtype, device="cpu")).dtype
        inherited: Any = super()._apply
        return inherited(fn, *args, **kwargs)

    def _require_loadable(self, stored: torch.Tensor) -> None:
        packed = tilemul.Packed.from_bytes(stored)
        if packed.shape != (shape := (self.in_features, self.out_features)):
            raise ValueError(
                f"it holds weights of shape {packed.shape}, but this layer's is {shape}"
            )
        self._recipe().require_usable(packed)

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        key = prefix + "packed_weight"
        try:
            if key not in state_dict and prefix + "weight" in state_dict:
                state_dict[key] = self._pack(state_dict.pop(prefix + "weight"))
            if key in state_dict:
                self._require_loadable(state_dict[key])
        except (TypeError, ValueError) as error:
            error_msgs.append(f"{key}: {error}")
            return
        if key in state_dict and state_dict[key].shape != self.packed_weight.shape:
            # Saved in another format. Layers that share the buffer go on sharing it.
            self.packed_weight.data = state_dict[key].clone()
        super()._load_from_state_dict(
            state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
        )

    def extra_repr(self) -> str:
        stored = self._weights
        if self.packed_weight.is_cpu and self.packed_weight.dtype == torch.uint8:
            stored, _ = _tilemul.describe(
                _tilemul.Storage.from_bytes(self.packed_weight, False), ""
            )
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, "
            f"bias={self.bias is not None}, weights={stored}, precision={self.precision}"
        )
