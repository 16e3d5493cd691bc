"""`tilemul.torch.matmul` and converted layers, under autograd and torch.compile."""

import copy

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad

import tilemul as tm
import tilemul.torch

SHAPES = [
    ((3, 4), (4, 5)),
    ((4,), (4,)),
    ((4,), (2, 4, 5)),
    ((2, 3, 4), (4,)),
    ((2, 3, 4), (4, 5)),
    ((2, 1, 3, 4), (3, 4, 2)),
    ((0, 4), (4, 2)),
]


def leaf(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


@pytest.mark.parametrize(("a_shape", "b_shape"), SHAPES)
def test_first_and_second_derivatives(a_shape, b_shape):
    a, b = leaf(*a_shape), leaf(*b_shape)
    torch.testing.assert_close(tm.torch.matmul(a, b), a @ b)
    assert torch.autograd.gradcheck(tm.torch.matmul, (a, b), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(tm.torch.matmul, (a, b))


def test_each_gradient_has_its_operands_type():
    a, b = leaf(5, 300, dtype=torch.float32), leaf(300, 7, dtype=torch.bfloat16)
    tm.torch.matmul(a, b).sum().backward()
    torch.testing.assert_close(a.grad, b.float().sum(1).expand(5, 300))
    torch.testing.assert_close(b.grad, a.sum(0)[:, None].expand(300, 7).bfloat16())


@pytest.mark.parametrize("shape", [(40,), (3, 40), (1, 3, 40)])
def test_gradients_pass_a_packed_operand(shape):
    b = tm.pack(tm.quantize(torch.randn(2, 40, 6), "int4"))
    assert torch.autograd.gradcheck(
        lambda a: tm.torch.matmul(a, b), leaf(*shape), check_forward_ad=True
    )
    assert torch.autograd.gradgradcheck(lambda a: tm.torch.matmul(a, b), leaf(*shape))


@pytest.mark.parametrize("shape", [(40,), (2, 3, 40)])
def test_gradients_reach_a_layers_input_and_bias(shape):
    layer = nn.Linear(40, 6).double()
    tm.torch.convert(layer, "int4", progress=False)

    def call(x, bias):
        return torch.func.functional_call(layer, {"bias": bias}, x)

    assert torch.autograd.gradcheck(call, (leaf(*shape), leaf(6)), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(call, (leaf(*shape), leaf(6)))


@pytest.mark.parametrize("gradients", [False, True])
def test_the_transforms_of_torch_func(gradients):
    layer, x = nn.Linear(5, 3, bias=False), torch.randn(5)
    w = layer.weight.detach().clone()
    tm.torch.convert(layer, progress=False)
    packed = layer.packed
    with torch.set_grad_enabled(gradients):
        for call in (layer, lambda x: tm.torch.matmul(w, x), lambda x: tm.torch.matmul(x, packed)):
            assert torch.equal(torch.func.jacfwd(call)(x), w)
            assert torch.equal(torch.func.jacrev(call)(x), w)
            assert torch.equal(torch.vmap(call)(torch.eye(5)), w.T)
            with forward_ad.dual_level():
                dual = forward_ad.make_dual(x, torch.eye(5)[0].clone())
                assert torch.equal(forward_ad.unpack_dual(call(dual)).tangent, w[:, 0])


def test_a_constant_cannot_need_a_gradient():
    b = tm.Quantized(torch.ones(4, 4), scale=leaf(1, 4))
    with pytest.raises(ValueError, match="scale requires a gradient"):
        tm.torch.matmul(leaf(4), b)


def test_the_operators_meet_pytorchs_contract():
    layer = nn.Linear(40, 6)
    tm.torch.convert(layer, "int8", progress=False)
    x = leaf(2, 3, 40, dtype=torch.float32)
    linear = (x, layer.packed_weight, layer.bias, 6, False, "full")
    torch.library.opcheck(torch.ops.tilemul.linear.default, linear)
    product = (x, leaf(40, 5, dtype=torch.bfloat16), None, "full", None)
    torch.library.opcheck(torch.ops.tilemul.matmul.default, product)


@pytest.mark.parametrize("training", [False, True])
def test_a_model_compiles_whole(training):
    model = nn.Sequential(nn.Linear(40, 33), nn.ReLU(), nn.Linear(33, 7, bias=False))
    tm.torch.convert(model, "int4", progress=False)
    compiled = torch.compile(copy.deepcopy(model), fullgraph=True)
    for rows in (1, 5, 9):
        x = leaf(rows, 40, dtype=torch.float32)
        with torch.set_grad_enabled(training):
            results = compiled(x), model(x)
        assert torch.equal(*results)
        if training:
            assert torch.equal(*(torch.autograd.grad(y.sum(), x)[0] for y in results))


def test_the_product_compiles():
    a, packed = leaf(4, 4), tm.pack(torch.randn(4, 4))

    def square(x):
        return tm.torch.matmul(x, x).sum()

    compiled = torch.compile(square, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(*(torch.autograd.grad(f(a), a) for f in (compiled, square)))
    with_packed = torch.compile(lambda x: tm.torch.matmul(x, packed) + 1, backend="aot_eager")
    assert torch.equal(with_packed(a), tm.torch.matmul(a, packed) + 1)


@pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")
@torch.no_grad()
def test_tracers_record_a_layer():
    model = nn.Sequential(nn.Linear(8, 3))
    tm.torch.convert(model, progress=False)
    example, x = torch.randn(2, 8), torch.randn(2, 8)
    assert torch.equal(torch.export.export(model, (example,)).module()(x), model(x))
    if hasattr(torch.jit, "trace"):
        assert torch.equal(torch.jit.trace(model, example)(x), model(x))
    assert torch.equal(torch.fx.symbolic_trace(model)(x), model(x))
