"""Arrays that the emulator takes for a GPU's."""

import ctypes
import os
from pathlib import Path

import pytest


class Emulator:
    def __init__(self):
        folder = Path(os.environ["TILEMUL_BACKEND_PATH"])
        self.library = ctypes.CDLL(folder / "libcuda_emulator.so")
        self.library.emulator_queued_on.restype = ctypes.c_size_t
        self.adopted = []

    def adopt(self, owner, address, size, device=0):
        """From now on those bytes are the device's."""
        self.library.emulator_adopt(ctypes.c_void_p(address), ctypes.c_size_t(size), device)
        self.adopted.append((owner, address))

    def queued_on(self, stream):
        return self.library.emulator_queued_on(ctypes.c_void_p(stream))

    def synchronize(self):
        self.library.emulator_synchronize()


@pytest.fixture
def emulator():
    result = Emulator()
    yield result
    result.synchronize()
    for _, address in result.adopted:
        result.library.emulator_forget(ctypes.c_void_p(address))
