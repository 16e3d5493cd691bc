"""`convert`: finds a model's linear layers, checks them all, then swaps them one at a time."""

import ctypes
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from itertools import chain

import torch
from torch import nn

import tilemul

from ._linear import Linear
from ._report import LayerReport, Report
from ._weights import Recipe, as_tensor

# Enough rows to estimate a layer's error to a few percent.
_PROBE_ROWS = 32


def _stock_class(module: nn.Module) -> type[nn.Module] | None:
    """nn.Linear or Hugging Face's Conv1D, which is known by name so that nothing is imported."""
    for base in type(module).__mro__:
        if base is nn.Linear or (base.__name__ == "Conv1D" and hasattr(module, "nf")):
            return base
    return None


def _reason_to_leave(layer: nn.Module, parent: nn.Module | None) -> str | None:
    stock = _stock_class(layer)
    assert stock is not None
    if isinstance(parent, nn.MultiheadAttention):
        return "MultiheadAttention reads its weights without calling it"
    if type(layer).forward is not stock.forward or "forward" in vars(layer):
        return "it has a forward of its own"
    weight = layer._parameters.get("weight")
    if weight is None or torch.nn.utils.parametrize.is_parametrized(layer):
        return "its parameters are computed from others"
    if not nn.parameter.is_lazy(weight) and any(
        not hasattr(stock, name) for name in dir(type(layer)) if name[0] != "_"
    ):
        return "its class has methods of its own"
    if type(weight) is not nn.Parameter:
        return f"its weight is a {type(weight).__name__}"
    if not weight.is_floating_point() or weight.layout != torch.strided:
        return "its weight is not a dense tensor of floats"
    return None


def _matrix_of(layer: nn.Module) -> torch.Tensor:
    """The weights as [inputs, outputs]."""
    weight = layer.get_parameter("weight").detach()
    return weight.T if isinstance(layer, nn.Linear) else weight


def _parent_of(model: nn.Module, name: str) -> nn.Module | None:
    return model.get_submodule(name.rpartition(".")[0]) if name else None


def _survey(model: nn.Module, skip: list[str]) -> tuple[list[list[str]], dict[str, str]]:
    """The names to convert, grouped by the weights that they share, and those to leave."""
    groups: dict[tuple[int, bool], list[str]] = {}
    skipped = {}
    names = [name for name, _ in model.named_modules(remove_duplicate=False)]
    for pattern in skip:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise ValueError(f"skip has {pattern!r}, which matches no module; see named_modules()")
    for name, layer in model.named_modules(remove_duplicate=False):
        if isinstance(layer, Linear):
            skipped[name] = "it is already converted"
        if _stock_class(layer) is None:
            continue
        if any(fnmatchcase(name, p) or fnmatchcase(name, f"{p}.*") for p in skip):
            skipped[name] = "skip names it"
        elif reason := _reason_to_leave(layer, _parent_of(model, name)):
            skipped[name] = reason
        else:
            groups.setdefault((id(layer.weight), isinstance(layer, nn.Linear)), []).append(name)
    return list(groups.values()), skipped


def _model_bytes(model: nn.Module) -> int:
    tensors = chain(model.parameters(), model.buffers())
    return sum(t.numel() * t.element_size() for t in tensors if not nn.parameter.is_lazy(t))


def _relative_error(matrix: torch.Tensor, packed: tilemul.Packed, precision: str) -> float:
    generator = torch.Generator().manual_seed(0)
    probe = torch.randn(
        _PROBE_ROWS, len(matrix), generator=generator, dtype=torch.float32, device="cpu"
    )
    exact = tilemul.matmul(probe, matrix)
    difference = float((tilemul.matmul(probe, packed, precision=precision) - exact).double().norm())
    return difference and difference / float(exact.double().norm())


def _replica(layer: nn.Module) -> nn.Module:
    """Shares everything with `layer` but the tables that converting changes."""
    replica = object.__new__(type(layer))
    vars(replica).update(
        vars(layer), _parameters={**layer._parameters}, _buffers={**layer._buffers}
    )
    for hook in replica._load_state_dict_pre_hooks.values():
        # These hold a weak reference to their module.
        if getattr(hook, "with_module", False):
            hook.module = weakref.ref(replica)  # type: ignore[attr-defined]
    return replica


def _convert_group(model: nn.Module, names: list[str], recipe: Recipe) -> list[LayerReport]:
    layers = {name: model.get_submodule(name) for name in names}
    matrix = _matrix_of(layers[names[0]])
    packed = recipe.pack(matrix)
    error = _relative_error(matrix, packed, recipe.precision)
    stored = as_tensor(packed)
    converted: dict[nn.Module, nn.Module] = {}
    reports = []
    for name, layer in layers.items():
        if layer not in converted:
            # The root has no parent to be swapped in.
            converted[layer] = _replica(layer) if name else layer
            Linear._take_over(converted[layer], stored, recipe, not isinstance(layer, nn.Linear))
            inputs, outputs = matrix.shape
            reports.append(LayerReport(name, inputs, outputs, matrix.nbytes, stored.nbytes, error))
        if (parent := _parent_of(model, name)) is not None:
            setattr(parent, name.rpartition(".")[2], converted[layer])
    return reports


@contextmanager
def _progress(total: int, shown: bool) -> Iterator[Callable[[int], None]]:
    """A counter that rewrites one line on a terminal, and prints a few lines elsewhere."""
    on_terminal = shown and sys.stderr.isatty()

    def advance(done: int) -> None:
        line = f"tilemul: converting weights, {done} of {total}"
        if on_terminal:
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        elif shown and done * 4 // total > (done - 1) * 4 // total:
            print(line, file=sys.stderr, flush=True)

    try:
        yield advance
    finally:
        if on_terminal and total:
            print(file=sys.stderr)


def _return_freed_memory() -> None:
    # glibc keeps freed blocks of up to 32 MB, which is most weights.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def convert(
    model: nn.Module,
    weights: str | torch.dtype | None = None,
    *,
    precision: str = "full",
    group_size: int | None = None,
    skip: str | Iterable[str] = (),
    progress: bool = True,
) -> Report:
    """Swaps each `nn.Linear` and Hugging Face `Conv1D` of `model`, in place, for a packed layer.

    The old weights are freed, unless something else, such as a tied embedding, still uses them.
    Activations keep their type. If the arguments or any weights are refused, nothing is changed.

    Args:
        model: A model on the CPU. It may be a single layer.
        weights: None keeps their type. "bf16", "f16" or "f32" rounds them to that; any format of
            `tilemul.quantize`, such as "int8", "int4" or "e4m3", quantizes them.
        precision: As in `tilemul.matmul`. "int8" is faster with integer weights, and rounds the
            activations too.
        group_size: How many inputs share a scale, as in `tilemul.quantize`.
        skip: Names of modules to leave, with all that they hold. `*` is a wildcard.
        progress: Whether to print a counter and a summary on standard error.

    Returns:
        The layers converted and left, the bytes before and after, and each layer's error.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model is a {type(model).__name__}; give a torch.nn.Module")
    recipe = Recipe(weights, group_size, precision)
    recipe.require_usable(recipe.pack(torch.ones(2, 2, dtype=torch.float32, device="cpu")))
    groups, skipped = _survey(model, [skip] if isinstance(skip, str) else list(skip))
    for names in groups:
        try:
            recipe.require_fits(_matrix_of(model.get_submodule(names[0])))
        except ValueError as error:
            raise ValueError(f"cannot convert {names[0] or 'the layer'}: {error}") from None

    bytes_before = _model_bytes(model)
    layers = []
    with _progress(len(groups), progress) as advance:
        for done, names in enumerate(groups, 1):
            layers += _convert_group(model, names, recipe)
            advance(done)
    _return_freed_memory()
    report = Report(tuple(layers), skipped, bytes_before, _model_bytes(model))
    if progress:
        print(f"tilemul: {report}", file=sys.stderr)
    return report
