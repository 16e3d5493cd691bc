"""The plain package on PyTorch's tensors, and on its threads."""

import pickle

import numpy as np
import pytest
import torch

import tilemul as tm

FLOATS = [torch.float64, torch.float32, torch.float16, torch.bfloat16]
NARROW = [torch.float8_e4m3fn, torch.float8_e5m2, torch.int8, torch.uint8]


@pytest.mark.parametrize("dtype", FLOATS + NARROW)
def test_tensors_in_tensors_out(dtype):
    a = torch.randint(0, 4, (2, 9, 14)).to(dtype)[:, 1:, ::2]
    b = torch.randint(0, 4, (5, 7)).to(dtype).T
    result = tm.matmul(a, b)
    narrow = torch.float32 if dtype.is_floating_point else torch.int32
    assert result.dtype == (dtype if dtype in FLOATS else narrow)
    assert torch.equal(result.double(), a.double() @ b.double())
    assert torch.equal(tm.cast(b.double(), dtype).double(), b.double())


def test_the_family_of_the_result():
    tensor, array = torch.ones(32, 32), np.ones((32, 32), np.float32)
    q = tm.quantize(tensor, "uint4")
    assert all(isinstance(x, torch.Tensor) for x in (q.data, q.scale, q.dequantize(), q @ q))
    assert isinstance(tm.matmul(array, tensor), torch.Tensor)
    assert isinstance(tensor @ tm.pack(array), torch.Tensor)
    assert isinstance(array @ q, np.ndarray)
    assert tm.matmul(tensor[0], tensor[0]).shape == ()


@pytest.mark.parametrize("name", ["uint4", "e4m3", "mxfp4", "nvfp4"])
def test_quantized_tensors_pickle(name):
    q = tm.quantize(torch.randn(32, 8), name)
    assert torch.equal(pickle.loads(pickle.dumps(q.T)).dequantize(), q.dequantize().T)


def test_out_shares_memory_and_autograd_notices():
    x = torch.ones(2, 2, requires_grad=True)
    out = torch.full((2, 2), 3.0)
    loss = (x * out).sum()
    assert tm.matmul(out, out, out=out) is out
    assert (out == 18).all()
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        loss.backward()


def test_a_gradient_is_never_dropped_silently():
    x = torch.ones(2, 2, requires_grad=True)
    with pytest.raises(ValueError, match=r"b requires a gradient.*tilemul.torch.matmul"):
        tm.matmul(x.detach(), x)
    with torch.no_grad():
        assert (tm.matmul(x, x) == 2).all()
    assert (x.detach() @ tm.pack(x) == 2).all()


def test_the_default_device_does_not_take_the_result():
    a = torch.ones(2, 2)
    with torch.device("meta"):
        result = tm.matmul(a, a)
    assert (result == 2).all()


def test_a_lazily_negated_tensor():
    negated = torch.full((2, 2), 1 + 3j).conj().imag
    assert negated.is_neg()
    assert (tm.matmul(negated, torch.eye(2)) == -3).all()


@pytest.mark.parametrize(
    ("error", "message", "tensor"),
    [
        (TypeError, "torch.int64", torch.ones(2, 2, dtype=torch.int64)),
        (TypeError, "torch.complex64", torch.ones(2, 2, dtype=torch.complex64)),
        (TypeError, "not a dense", torch.eye(2).to_sparse()),
        (ValueError, "is on meta", torch.ones(2, 2, device="meta")),
    ],
)
def test_refusals(error, message, tensor):
    with pytest.raises(error, match=message):
        tm.matmul(torch.eye(2), tensor)


def test_tensors_run_on_pytorchs_own_threads(python):
    source = """if True:
        import os, threadpoolctl, torch, tilemul as tm
        torch.set_num_threads(3)
        a = torch.ones(600, 600)
        (a @ a).sin()
        threads = len(os.listdir("/proc/self/task"))
        assert "3 workers" in tm.explain(a, a)
        assert (tm.pack(tm.quantize(a, "e4m3")).T @ a).round().eq(600).all()
        assert len(os.listdir("/proc/self/task")) == threads
        with threadpoolctl.threadpool_limits(2, user_api="blas"):
            assert "2 workers" in tm.explain(a, a)
        assert "3 workers" in tm.explain(a, a)
        tm.set_num_threads(1)
        assert "1 worker" in tm.explain(a, a)
        tm.set_num_threads(0)
        if os.fork() == 0:
            os._exit(int(tm.matmul(a, a)[0, 0] != 600))
        assert os.wait()[1] == 0
    """
    python("-c", source)
