"""The tensor that stands in for a converted layer's `weight`."""

from collections.abc import Callable
from typing import Any

import torch


def expanded(value: Any) -> Any:
    """`value`, or the list that it is, with a real tensor for each stand-in."""
    if type(value) in (list, tuple):
        return type(value)(map(expanded, value))
    return value.expand_values() if isinstance(value, ReadOnlyTensor) else value


class ReadOnlyTensor(torch.Tensor):
    """It has no memory: each use computes its values anew, and writing to it or a view raises."""

    expand_values: Callable[[], torch.Tensor]

    def __new__(
        cls, shape: tuple[int, ...], dtype: torch.dtype, expand: Callable[[], torch.Tensor]
    ) -> "ReadOnlyTensor":
        tensor: Any = torch.Tensor._make_wrapper_subclass(
            cls, shape, dtype=dtype, device=torch.device("cpu")
        )
        tensor.expand_values = expand
        result: ReadOnlyTensor = tensor
        return result

    # Having this at all keeps PyTorch's fused transformer kernels from bypassing the layer.
    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        if name == "__set__" and function.__self__.__name__ == "data":
            raise TypeError("packed weights have no data to replace; assign a tensor to .weight")
        if name in ("__array__", "__deepcopy__", "__dlpack__", "__reduce_ex__", "numpy", "tolist"):
            args = expanded(args)
        with torch._C.DisableTorchFunctionSubclass():
            return function(*args, **(kwargs or {}))

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        keywords = kwargs or {}
        schema = operator._schema
        given = dict(zip((each.name for each in schema.arguments), args, strict=False)) | keywords
        for argument in schema.arguments:
            is_written = argument.alias_info is not None and argument.alias_info.is_write
            if is_written and isinstance(given.get(argument.name), cls):
                raise TypeError("packed weights cannot change in place; assign a tensor to .weight")

        def compute() -> Any:
            return operator(*expanded(args), **{key: expanded(v) for key, v in keywords.items()})

        result = compute()
        if operator.is_view and isinstance(result, torch.Tensor):
            return cls(result.shape, result.dtype, lambda: compute().contiguous())
        return result
