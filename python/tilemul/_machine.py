"""Where products run: the device, the pool of threads, and threadpoolctl's view of that."""

import operator

import threadpoolctl

from . import _tilemul
from ._types import Info

_MOST_THREADS = 1024


def require_cpu(device: object) -> None:
    name = str(device).lower()
    if name in ("cpu", "cpu:0"):
        return
    if name.partition(":")[0] in ("cuda", "opencl"):
        raise ValueError(f"device is {name!r}, but this tilemul has no such back end; use 'cpu'")
    raise ValueError(f"device {device!r} is unknown; use 'cpu'")


def set_num_threads(n: int) -> None:
    """Sets the size of the pool, and the most of PyTorch's threads that a product takes.

    Zero restores the default: TILEMUL_NUM_THREADS, else OMP_NUM_THREADS, else the CPUs that
    affinity and the cgroup quota allow. Results keep their bits.
    """
    count = operator.index(n)
    if not 0 <= count <= _MOST_THREADS:
        raise ValueError(f"n is {count}; use 1 to {_MOST_THREADS} threads, or 0 for the default")
    _tilemul.set_num_threads(count)


def get_num_threads() -> int:
    """The size of the pool."""
    return _tilemul.get_num_threads()


def info() -> Info:
    """The version, the CPU, the instruction set and kernels in use, and the pool's size."""
    return _tilemul.info()


class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
    # So that code which limits its BLAS to avoid oversubscription limits us too.
    user_api = "blas"
    internal_api = "tilemul"
    filename_prefixes = ("_tilemul",)
    check_symbols = ("PyInit__tilemul",)

    def get_num_threads(self) -> int:
        return get_num_threads()

    def set_num_threads(self, num_threads: int) -> None:
        # When a limit ends, this restores the default itself, and not just its number.
        set_num_threads(0)
        if num_threads != get_num_threads():
            set_num_threads(min(max(num_threads, 0), _MOST_THREADS))

    def get_version(self) -> str:
        return _tilemul.version

    def set_additional_attributes(self) -> None:
        # scikit-learn and others read these from every "blas".
        self.threading_layer = "pthreads"
        self.architecture = info()["isa"]


threadpoolctl.register(_Controller)
