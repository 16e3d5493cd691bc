"""What nvcc made of the kernels, and what happens without a driver. None of it needs a GPU."""

import functools
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

ARCHITECTURES = [
    f"sm_{name.removesuffix('-real')}" for name in os.environ["ARCHITECTURES"].split(",")
]
# The part of a kernel's mangled name that tells its arithmetic, with its instruction and count.
INSTRUCTIONS = {
    "7Float16": (r"HMMA\.16816\.F32 ", 5),
    "8BFloat16": (r"HMMA\.16816\.F32\.BF16", 5),
    "4Tf32": (r"HMMA\.1688\.F32\.TF32", 3),
    "8ByteLoop": (r"IMMA\.16832\.U8\.S8", 3),
    "7Doubles": (r"DMMA\.(884|8x8x4)", 2),
    "7Singles": (r"FFMA", 2),
}


def cuobjdump(*arguments):
    tools = next(Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin/cuobjdump")).parent
    return subprocess.run(
        [tools / "cuobjdump", *arguments],
        capture_output=True,
        text=True,
        check=True,
        env=os.environ | {"NVDISASM_PATH": str(tools)},
    ).stdout


@functools.cache
def machine_code(binary, architecture):
    parts = cuobjdump("-sass", "-arch", architecture, binary).split("Function : ")[1:]
    return {part.split()[0]: part for part in parts}


def spills(code):
    return re.search(r"\b(STL|LDL)\b", code) is not None


def main_loops(code):
    """The innermost loops that hold a tensor-core instruction."""
    lines = [(int(at, 16), text) for at, text in re.findall(r"/\*(\w{4,})\*/ +([^;]*);", code)]
    jumps = ((re.search(r"BRA.* 0x(\w+)", text), at) for at, text in lines)
    loops = [(int(jump[1], 16), at) for jump, at in jumps if jump and int(jump[1], 16) < at]
    innermost = {
        min((loop for loop in loops if loop[0] <= at < loop[1]), key=lambda ends: ends[1] - ends[0])
        for at, text in lines
        if re.search(r"\b[HIQ]G?MMA\.", text)
    }
    return ["\n".join(text for at, text in lines if first <= at < end) for first, end in innermost]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_kernels_use_tensor_cores_and_never_spill(architecture):
    kernels = machine_code(os.environ["TILEMUL_CUDA"], architecture)
    products = {name: code for name, code in kernels.items() if "4cuda14multiply_tiles" in name}
    assert len(products) == sum(count for _, count in INSTRUCTIONS.values())
    for arithmetic, (instruction, count) in INSTRUCTIONS.items():
        own = [code for name, code in products.items() if arithmetic in name]
        assert len(own) == count
        for code in own:
            assert re.search(instruction, code)
            assert "LDGSTS" in code
            assert ("LDSM" in code) == (arithmetic not in ("7Doubles", "7Singles"))
            assert ("MMA" in code.replace("HFMA2.MMA", "")) == (arithmetic != "7Singles")
    others = (name for name in kernels if "6hopper" not in name and "4thin" not in name)
    assert [name for name in others if spills(kernels[name])] == []


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_thin_kernels_read_whole_pieces_into_registers(architecture):
    kernels = machine_code(os.environ["TILEMUL_CUDA"], architecture)
    loops = [loop for name, code in kernels.items() if "4thin" in name for loop in main_loops(code)]
    assert len(loops) >= 16
    for loop in loops:
        assert "LDG.E.128" in loop
        assert not re.search(r"\b(STL|STS|BAR)\b", loop)


@pytest.mark.skipif("sm_90a" not in ARCHITECTURES, reason="sm_90a is not built")
@pytest.mark.parametrize(
    ("kernel", "arithmetic", "instruction", "groups"),
    [
        # A group for each pair of types, layout and width.
        ("multiply_tiles", "6Floats", "HGMMA", [24] * 4),
        ("multiply_tiles", "5Bytes", "IGMMA", [16] * 4),
        ("multiply_tiles", "7Float8s", "QGMMA", [8, 16, 20, 20]),
        ("multiply_one_tile", "6Floats", "HGMMA", [24] * 4),
        ("multiply_one_tile", "5Bytes", "IGMMA", [16] * 4),
        ("multiply_one_tile", "7Float8s", "QGMMA", [20, 20]),
    ],
)
def test_hopper_kernels_use_tma_and_overlap_their_wgmma(kernel, arithmetic, instruction, groups):
    kernels = machine_code(os.environ["TILEMUL_CUDA"], "sm_90a")
    own = [code for name, code in kernels.items() if f"{kernel}INS1_{arithmetic}" in name]
    counts = sorted(len(re.findall(rf"\b{instruction}\.64x", code)) for code in own)
    assert counts == [4 * count for count in groups]
    for code in own:
        assert "UTMALDG.3D.MULTICAST" in code
        assert "UTMASTG.3D" in code
        # Where ptxas warns that it serialises them, it waits for each, and not for every fourth.
        products = re.findall(rf"\b{instruction}\.64x[^;]*", code)
        assert ["gsb0" in product for product in products] == [False, False, False, True] * (
            len(products) // 4
        )
        loops = main_loops(code)
        assert len(loops) >= len(products) // 8
        assert not any(map(spills, loops))
        # One branch on a thread's own index can make ptxas fear that the warp has diverged. It then
        # moves each descriptor between registers, which costs 8-bit floats 8%.
        assert not any("WARPSYNC" in loop for loop in loops)


@pytest.mark.skipif("sm_90a" not in ARCHITECTURES, reason="sm_90a is not built")
def test_hopper_blocks_start_with_all_the_registers_that_they_hand_out():
    usage = cuobjdump("-res-usage", os.environ["TILEMUL_CUDA"])
    given = dict(re.findall(r"Function (\S*6hopper14multiply_tiles\S*):\s*REG:(\d+)", usage))
    assert given
    for name, registers in given.items():
        code = machine_code(os.environ["TILEMUL_CUDA"], "sm_90a")[name]
        counts = re.findall(r"USETMAXREG[^;]* 0x(\w+)", code)
        producer, consumer = sorted(int(count, 16) for count in counts)
        # With any fewer, a consumer would wait for ever.
        assert int(registers) * 3 == producer + 2 * consumer


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_tile_kernels_use_tensor_cores_and_never_spill(architecture):
    kernels = machine_code(os.environ["TILE_KERNELS"], architecture)
    products = [code for name, code in kernels.items() if "Multiply" in name]
    assert len(products) == 5
    for code in products:
        assert re.search(r"\b[HI]MMA\.", code)
        assert not spills(code)


def test_nvcc_takes_float8_tiles_only_from_sm_89_and_cuda_12_4(tmp_path):
    root = Path(__file__).resolve().parents[3]
    source = tmp_path / "kernel.cu"
    source.write_text("""
        #include <tilemul/tile.hpp>
        using namespace tilemul::tile;
        __global__ void kernel(Matrix<E4m3> a, Matrix<E5m2> b, Matrix<float> c) {
          auto sums = zeros<float, 16, 8>();
          mma(load<Role::a, 16, 32>(a, 0, 0), load<Role::b, 32, 8>(b, 0, 0), sums);
          store(c, 0, 0, sums);
        }""")

    def compiled(architecture):
        flags = ["-std=c++20", "-cubin", f"-arch={architecture}", f"-I{root}/include"]
        command = [os.environ["NVCC"], *flags, source, "-o", tmp_path / "kernel.cubin"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert "only from sm_89 on" in compiled("sm_80").stderr
    assert compiled("sm_89").returncode == 0
    assert "QMMA.16832.F32.E4M3.E5M2" in cuobjdump("-sass", tmp_path / "kernel.cubin")
    older = [f"#undef __CUDACC_VER_{part}__\n" for part in ("MAJOR", "MINOR")]
    older += ["#define __CUDACC_VER_MAJOR__ 12\n", "#define __CUDACC_VER_MINOR__ 3\n"]
    source.write_text("".join(older) + source.read_text())
    assert "need CUDA 12.4 or later" in compiled("sm_89").stderr


def test_the_back_end_loads_without_a_driver_and_says_what_is_missing():
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    command = os.environ["TILEMUL"]
    info = subprocess.run([command, "info"], capture_output=True, text=True, env=hidden, check=True)
    assert re.search(r"not available: (NVIDIA's driver is missing|.*no CUDA-capable)", info.stdout)
    needed = subprocess.run(["ldd", command], capture_output=True, text=True, check=True).stdout
    assert "cuda" not in needed
