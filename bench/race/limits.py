"""Holding every contender to one instruction set."""

import os

# What each library reads. ggml is built for the machine, and ONNX Runtime has no such setting.
SETTINGS = {
    "avx2": {
        "TILEMUL_MAX_ISA": "avx2",
        "ATEN_CPU_CAPABILITY": "avx2",
        "BLIS_ARCH_TYPE": "haswell",
        "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
        "LIBXSMM_TARGET": "hsw",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "OPENBLAS_CORETYPE": "Haswell",
    }
}
UNLIMITED_PEERS = {"ggml", "ggml repack", "ONNX Runtime", "NumKong"}


def hold_to(isa: str | None) -> None:
    """Applies to every process that is started afterwards."""
    # These two would pin OpenBLAS to an older, slower kernel.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    if isa is not None:
        os.environ.update(SETTINGS[isa])
