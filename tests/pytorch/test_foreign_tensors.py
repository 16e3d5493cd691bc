"""Tensors without memory of their own, and PyTorch's machinery, at every argument."""

import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import tilemul as tm
import tilemul.torch

EYE = torch.eye(2)
READERS = {
    "a": lambda t: tm.matmul(t, EYE),
    "b": lambda t: tm.matmul(EYE, t),
    "bias": lambda t: tm.matmul(EYE, EYE, bias=t),
    "post-op": lambda t: tm.matmul(EYE, EYE, post_ops=[("mul", t)]),
    "out_scale": lambda t: tm.matmul(EYE, EYE, out_scale=t),
    "out": lambda t: tm.matmul(EYE, EYE, out=t),
    "codes": lambda t: tm.matmul(EYE, tm.Quantized(t)),
    "scale": lambda t: tm.matmul(EYE, tm.Quantized(EYE, scale=t)),
    "grouped": lambda t: tm.grouped_matmul(t, EYE[None], [2]),
    "exact": lambda t: tm.exact_matmul(t, EYE),
}
COPIERS = {
    "cast": lambda t: tm.cast(t, "f16"),
    "quantize": lambda t: tm.quantize(t, "int8").dequantize(),
}
EVERY = READERS | COPIERS | {"pack": tm.pack, "check": lambda t: tm.check(t, EYE, EYE)}


class Wrapper(torch.Tensor):
    """Like a slice of a DTensor: its data_ptr() is its offset from null."""

    @staticmethod
    def __new__(cls):
        return torch.Tensor._make_wrapper_subclass(cls, (2, 2), strides=(2, 1), storage_offset=2)

    @classmethod
    def __torch_dispatch__(cls, *arguments, **keywords):
        raise NotImplementedError

    def __repr__(self):
        return "Wrapper()"


def resized(size):
    tensor = torch.ones(3, 2)[1:]
    tensor.untyped_storage().resize_(size)
    return tensor


@pytest.mark.parametrize("use", EVERY.values(), ids=EVERY)
@pytest.mark.parametrize(
    "make", [Wrapper, lambda: resized(0), lambda: resized(20)], ids=["wrapper", "freed", "shrunk"]
)
def test_a_tensor_without_its_memory_is_refused(use, make):
    with pytest.raises(TypeError, match="not a dense tensor"):
        use(make())


class Subclass(torch.Tensor):
    """It is read through its attributes, and a plain tensor through DLPack's C functions."""


@pytest.mark.parametrize("kind", [torch.Tensor, Subclass])
def test_every_layout_is_read_and_written_in_place(kind):
    x = torch.arange(40.0)
    for view in (x[3:11:2].view(2, 2), x[4:8].view(2, 2).T, x[1:3].expand(3, 2), x[:0].view(0, 2)):
        assert tm.matmul(view.as_subclass(kind), EYE).tolist() == view.tolist()
    tm.matmul(EYE, EYE, out=x[3:11:2].view(2, 2).as_subclass(kind))
    assert x[2:11].tolist() == [2, 1, 4, 0, 6, 0, 8, 1, 10]


def test_writing_a_lazy_clone_spares_its_source():
    source = torch.ones(2, 2)
    assert torch.equal(tm.matmul(EYE, EYE, out=source._lazy_clone()), EYE)
    assert source.eq(1).all()


def test_a_slice_of_a_dtensor(python, tmp_path):
    source = f"""if True:
        import pytest, torch, torch.distributed as dist, tilemul as tm
        from torch.distributed.tensor import Replicate, distribute_tensor, init_device_mesh
        dist.init_process_group("gloo", "file://{tmp_path}/store", rank=0, world_size=1)
        t = distribute_tensor(torch.ones(3, 2), init_device_mesh("cpu", (1,)), [Replicate()])
        with pytest.raises(TypeError, match="full_tensor"):
            tm.matmul(t[1:], torch.eye(2))
        assert tm.matmul(t[1:].full_tensor(), torch.eye(2)).eq(1).all()
        dist.destroy_process_group()
    """
    python("-c", source, GLOO_SOCKET_IFNAME="lo")


@pytest.mark.parametrize("use", READERS.values(), ids=READERS)
def test_a_tangent_is_never_dropped(use):
    with forward_ad.dual_level():
        use(torch.ones(2, 2))
        dual = forward_ad.make_dual(torch.ones(2, 2), torch.ones(2, 2))
        with pytest.raises(ValueError, match=r"tangent.*tilemul\.torch\.matmul"):
            use(dual)


def test_a_list_hides_no_tensor():
    def use(t):
        return tm.matmul(EYE.numpy(), [[t[0], t[1]]])

    with forward_ad.dual_level(), pytest.raises(ValueError, match="tangent"):
        use(forward_ad.make_dual(torch.ones(2, 2), torch.ones(2, 2)))
    with pytest.raises(ValueError, match="being traced"):
        make_fx(use)(torch.ones(2, 2))


def test_the_remedy_carries_the_tangent():
    with forward_ad.dual_level():
        x = forward_ad.make_dual(torch.ones(2, 2), torch.ones(2, 2))
        for b in (EYE, tm.pack(EYE)):
            assert forward_ad.unpack_dual(x + tilemul.torch.matmul(x, b)).tangent.eq(2).all()


def torchscript(function, x):
    trace = getattr(torch.jit, "trace", None) or getattr(torch.jit._trace, "trace", None)
    if trace is None:
        pytest.skip("this PyTorch has no TorchScript")
    return trace(function, x, check_trace=False)


TRACERS = {
    "torchscript": torchscript,
    "make_fx": lambda function, x: make_fx(function)(x),
    "before dispatch": lambda function, x: make_fx(function, pre_dispatch=True)(x),
}


@pytest.mark.parametrize("trace", TRACERS.values(), ids=TRACERS)
@pytest.mark.parametrize("use", (READERS | COPIERS).values(), ids=READERS | COPIERS)
def test_a_trace_never_lacks_a_call(trace, use):
    with pytest.raises(ValueError, match=r"being traced.*tilemul\.torch\.matmul"):
        trace(use, torch.ones(2, 2))


@pytest.mark.parametrize("trace", TRACERS.values(), ids=TRACERS)
def test_the_remedy_can_be_traced(trace):
    model = torch.nn.Sequential(torch.nn.Linear(2, 2))
    tilemul.torch.convert(model)
    x = torch.randn(2, 2)
    with torch.no_grad():
        for function in (lambda t: tilemul.torch.matmul(t, EYE), model):
            assert torch.equal(trace(function, torch.ones(2, 2))(x), function(x))


def test_a_packed_constant_is_traced_or_refused():
    packed, x = tm.pack(EYE), torch.randn(2, 2)
    with pytest.raises(ValueError, match="a graph cannot hold"):
        make_fx(lambda t: tilemul.torch.matmul(t, packed))(x)
    with pytest.warns(UserWarning, match="the values that it has now"):
        traced = torchscript(lambda t: tilemul.torch.matmul(t, tm.pack(EYE)), torch.ones(2, 2))
    assert torch.equal(traced(x), x)
