"""Where products run: the device, the pool of threads, and threadpoolctl's view of that."""

import operator
from typing import ClassVar

import threadpoolctl

from . import _tilemul
from ._types import Info

_MOST_THREADS = 1024
# The last argument of set_num_threads.
_chosen = 0


def devices(kind: str = "cuda") -> dict[str, str]:
    """Each "cuda" or "opencl" device by name, described. Without any, a ValueError says why."""
    return _tilemul.devices(kind)


def set_num_threads(n: int) -> None:
    """Sets the size of the pool, and the most of PyTorch's threads that a product takes.

    Zero restores the default: TILEMUL_NUM_THREADS, else OMP_NUM_THREADS, else the CPUs that
    affinity and the cgroup quota allow. Results keep their bits.
    """
    global _chosen
    count = operator.index(n)
    if not 0 <= count <= _MOST_THREADS:
        raise ValueError(f"n is {count}; use 1 to {_MOST_THREADS} threads, or 0 for the default")
    _tilemul.set_num_threads(count)
    _chosen = count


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
    # On the class, since threadpoolctl reports every attribute of an instance.
    _before: ClassVar[list[tuple[int, int]]] = []

    def get_num_threads(self) -> int:
        return get_num_threads()

    def set_num_threads(self, num_threads: int) -> None:
        # A limit ends by setting the old number again, which must restore the old choice: the
        # default does not limit PyTorch's threads, though its number would.
        if self._before and self._before[-1][0] == num_threads:
            set_num_threads(self._before.pop()[1])
        else:
            self._before.append((get_num_threads(), _chosen))
            set_num_threads(min(max(num_threads, 0), _MOST_THREADS))

    def get_version(self) -> str:
        return _tilemul.version

    def set_additional_attributes(self) -> None:
        # scikit-learn and others read these from every "blas".
        self.threading_layer = "pthreads"
        self.architecture = info()["isa"]


threadpoolctl.register(_Controller)
