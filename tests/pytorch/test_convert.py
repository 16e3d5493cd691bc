"""`convert`: what it swaps, leaves, frees and reports, and the state of what it makes."""

import copy
import io
import weakref
from pathlib import Path

import pytest
import torch
from torch import nn

import tilemul as tm
import tilemul.torch

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(autouse=True)
def _inference():
    with torch.no_grad():
        yield


def network():
    return nn.Sequential(nn.Linear(333, 130), nn.GELU(), nn.Linear(130, 257, bias=False))


def converted(model, *arguments, **options):
    tm.torch.convert(model, *arguments, progress=False, **options)
    return model


def relative_error(ours, exact):
    return float((ours.float() - exact.float()).norm() / exact.float().norm())


@pytest.mark.parametrize(
    ("weights", "precision", "error", "size"),
    [
        (None, "full", 0, 1),
        ("bf16", "full", 0.0015, 0.5),
        (torch.float16, "full", 0.0002, 0.5),
        ("e4m3", "full", 0.024, 0.26),
        ("int8", "full", 0.004, 0.26),
        ("int8", "int8", 0.008, 0.26),
        ("int4", "full", 0.066, 0.14),
        ("uint4", "int8", 0.063, 0.15),
        ("nvfp4", "full", 0.10, 0.14),
    ],
)
def test_formats(weights, precision, error, size):
    model, x = network(), torch.randn(2, 9, 333)
    expected = model(x)
    report = tm.torch.convert(model, weights, precision=precision)
    assert [layer.name for layer in report.layers] == ["0", "2"]
    assert report.error == pytest.approx(error, rel=0.25)
    assert relative_error(model(x), expected) < 2 * error + 1e-6
    # These sizes are padded by about a third.
    assert size < report.bytes_after / report.bytes_before < 1.5 * size
    assert report.bytes_after == sum(t.nbytes for t in model.state_dict().values())


def test_progress_and_summary(capsys):
    report = tm.torch.convert(network(), "int8")
    printed = capsys.readouterr().err
    assert "1 of 2" in printed
    assert str(report) in printed
    converted(network())
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.float16])
def test_activations_keep_their_type(dtype):
    model, x = network(), torch.randn(333)
    expected = model(x)
    for ours in (converted(copy.deepcopy(model).to(dtype)), converted(model).to(dtype)):
        assert ours(x.to(dtype)).dtype == ours[0].weight.dtype == dtype
        assert relative_error(ours(x.to(dtype)), expected) < 0.01


def test_old_weights_are_freed_and_nothing_else_changes():
    model = network().eval()
    old = weakref.ref(model[0].weight)
    model[0].register_forward_hook(lambda layer, inputs, y: y * 0)
    bias, generator = model[0].bias, torch.get_rng_state()
    converted(model, "int4")
    assert old() is None
    assert (model[0].bias is bias, model[0].training) == (True, False)
    assert torch.equal(generator, torch.get_rng_state())
    assert not model(torch.ones(333)).any()
    assert tm.torch.convert(model).skipped == dict.fromkeys("02", "it is already converted")


def test_load_hooks_follow_the_layer():
    model, seen = network(), []
    model[0].register_load_state_dict_pre_hook(lambda layer, *_: seen.append(layer))
    converted(model).load_state_dict(model.state_dict())
    assert seen == [model[0]]


def test_a_layers_packed_operand_outlives_its_buffer():
    layer = converted(nn.Linear(600, 600, bias=False))
    packed, x = layer.packed, torch.randn(600)
    expected = layer(x)
    layer.share_memory().packed_weight[256:] = 0
    assert torch.equal(x @ packed, expected)


def test_a_layer_refuses_integers():
    with pytest.raises(TypeError, match="uint8"):
        converted(nn.Linear(4, 4))(torch.ones(4, dtype=torch.uint8))


def test_shared_layers_and_weights_stay_shared():
    first, second, embedding = nn.Linear(8, 8), nn.Linear(8, 8), nn.Embedding(8, 8)
    first.weight = second.weight = embedding.weight
    model = nn.Sequential(embedding, first, second, first)
    tokens = torch.arange(8)
    expected = model(tokens)
    assert len(tm.torch.convert(model).layers) == 2
    assert model[1] is model[3]
    assert model[1].packed_weight is model[2].packed_weight
    torch.testing.assert_close(model(tokens), expected)


def test_layers_that_it_must_leave():
    class Doubling(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    normed = nn.utils.parametrizations.weight_norm(nn.Linear(4, 4))
    layers = [Doubling(4, 4), normed, nn.LazyLinear(4), nn.Sequential(nn.Linear(4, 4))]
    report = tm.torch.convert(nn.Sequential(*layers, nn.Linear(4, 4)), skip="3")
    assert list(report.skipped) == ["0", "1", "2", "3.0"]
    assert [layer.name for layer in report.layers] == ["4"]


def test_pytorchs_own_transformer():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 50, batch_first=True), 2).eval()
    x = torch.randn(2, 5, 32)
    expected = model(x)
    assert len(tm.torch.convert(model).layers) == 4
    torch.testing.assert_close(model(x), expected)


def test_weight_can_be_read_and_assigned_but_not_written():
    layer = nn.Linear(5, 3)
    original, x = layer.weight.clone(), torch.randn(5)
    converted(layer)
    assert torch.equal(layer.weight.T, original.T)
    torch.testing.assert_close(nn.functional.linear(x, layer.weight, layer.bias), layer(x))
    assert (2 * layer.weight.requires_grad_(False)[1:]).tolist() == (2 * original[1:]).tolist()
    assert torch.equal(torch.from_numpy(layer.weight.numpy()), copy.deepcopy(layer.weight))
    writes = [
        lambda w: w.data[1].zero_(),
        lambda w: w.detach().T.copy_(original.T),
        nn.init.normal_,
    ]
    writes += [lambda w: torch.neg(original, out=w), lambda w: setattr(w, "data", original)]
    for write in writes:
        with pytest.raises(TypeError, match="assign"):
            write(layer.weight)
    layer.weight = nn.Parameter(torch.zeros(3, 5))
    assert torch.equal(layer(x), layer.bias)


@pytest.mark.parametrize(
    ("message", "poison", "options"),
    [
        ("cannot convert 2.*NaN", torch.nan, {"weights": "int8"}),
        ("cannot convert 2.*wider", 1e6, {"weights": "f16"}),
        ("cannot convert 2.*beyond f16", 1e7, {"weights": "int4"}),
        ("int3", 0, {"weights": "int3"}),
        ("precision", 0, {"weights": "bf16", "precision": "int8"}),
        ("group_size", 0, {"group_size": 32}),
        ("matches no module", 0, {"skip": ["head"]}),
    ],
)
def test_a_refusal_changes_nothing(message, poison, options):
    model = network()
    model[2].weight[5, 5] = poison
    with pytest.raises(ValueError, match=message):
        converted(model, **options)
    assert type(model[0]) is nn.Linear


def through_a_file(value, **options):
    file = io.BytesIO()
    torch.save(value, file)
    file.seek(0)
    return torch.load(file, **options)


@pytest.mark.parametrize("receiver", ["int4", "bf16"])
@pytest.mark.parametrize("assign", [False, True])
def test_state_dict_round_trips(receiver, assign):
    model, x = converted(network(), "int4"), torch.randn(3, 333)
    other = converted(network(), receiver)
    other.load_state_dict(through_a_file(model.state_dict(), weights_only=True), assign=assign)
    assert torch.equal(other(x), model(x))
    assert torch.equal(through_a_file(model, weights_only=False)(x), model(x))


def test_a_stock_state_dict_is_packed_on_loading():
    stock, other, x = network(), converted(network(), "int8"), torch.randn(333)
    state = stock.state_dict()
    other.load_state_dict(state)
    assert "0.weight" in state
    assert torch.equal(other(x), converted(stock, "int8")(x))


def test_a_wrong_state_dict_is_refused():
    layer, x = converted(nn.Linear(8, 4)), torch.randn(8)
    expected, damaged = layer(x), copy.deepcopy(layer.state_dict())
    damaged["packed_weight"][-1] += 1
    with pytest.raises(RuntimeError, match="damaged"):
        layer.load_state_dict(damaged)
    with pytest.raises(RuntimeError, match=r"shape \(9, 4\)"):
        layer.load_state_dict(converted(nn.Linear(9, 4)).state_dict())
    assert torch.equal(layer(x), expected)


def test_a_layer_saved_by_version_1_opens():
    layer = torch.load(DATA / "v1-linear.pt", weights_only=False)
    assert layer(torch.tensor([1.0, 2.0])).tolist() == [-116, 255]
    layer.load_state_dict(converted(nn.Linear(2, 2), "int8").state_dict())
    assert layer.weight.shape == (2, 2)
