"""`tilemul explain`: its timelines, its pictures and Blaze's worked cases."""

import json
from collections import defaultdict
from xml.etree import ElementTree

import pytest

SCHEDULES = ["data_parallel", "split_k", "stream_k"]


def explain(tilemul, *arguments):
    """Also checks that each timeline has every k of every tile once."""
    found = json.loads(tilemul("explain", *arguments, "--json").stdout)
    for timeline in found["timelines"].values():
        assert len(timeline["workers"]) == found["workers"]
        ranges = defaultdict(list)
        for stint in (stint for worker in timeline["workers"] for stint in worker):
            for index in range(stint["tiles"]):
                tile = stint["first_tile"] + index * stint["tile_step"]
                ranges[tile].append((stint["k_begin"], stint["k_end"]))
        assert sorted(ranges) == list(range(found["tiles"]))
        for parts in ranges.values():
            begins, ends = zip(*sorted(parts), strict=True)
            assert (*begins, found["shape"][2]) == (0, *ends)
    return found


@pytest.mark.parametrize(
    ("shape", "face", "whole", "split", "slices", "depth", "idle"),
    [
        ("100x100x8192", [112, 112], 0, 1, 32, 256, 0),
        ("1024x1024x1024", [256, 256], 0, 16, 2, 512, 0),
        ("2304x1024x4096", [256, 256], 32, 4, 8, 512, 0),
        ("1024x1280x1024", [256, 256], 0, 20, 1, 1024, 12),
        ("2048x2048x512", [256, 256], 64, 0, 1, 512, 0),
    ],
)
def test_the_worked_cases_of_blaze(tilemul, shape, face, whole, split, slices, depth, idle):
    found = explain(tilemul, shape, "--target", "ascend950")
    blaze, timelines = found["blaze"], found["timelines"]
    assert blaze["l0_tile"][:2] == face
    assert (blaze["whole_tiles"], blaze["split_tiles"]) == (whole, split)
    assert (blaze["slices"], blaze["slice_depth"]) == (slices, depth)
    assert timelines["blaze"]["idle_workers"] == idle
    assert timelines["stream_k"]["utilisation"] == 1


@pytest.mark.parametrize(
    ("arguments", "l0_tile", "depth", "pads_rows"),
    [
        ("100x100x8192", [112, 112, 128], 256, True),
        ("100x100x8192 --trans-a", [112, 112, 144], 256, True),
        ("100x100x1100 --trans-b", [112, 112, 48], 48, True),
        ("4096x4096x4096", [256, 256, 64], 4096, False),
        ("4096x4096x4096 --type f32", [128, 256, 32], 4096, False),
    ],
)
def test_the_steps_along_k_of_blaze(tilemul, arguments, l0_tile, depth, pads_rows):
    blaze = explain(tilemul, *arguments.split(), "--target", "ascend950")["blaze"]
    assert blaze["l0_tile"] == l0_tile
    assert blaze["l1_tile"][2] == 2 * l0_tile[2]
    assert (blaze["slice_depth"], blaze["pads_rows"]) == (depth, pads_rows)


def test_the_atlas_a2_has_its_own_buffers_and_types(tilemul):
    found = explain(tilemul, "4096x4096x512", "--target", "atlas-a2")
    assert (found["workers"], found["tile"][:2]) == (24, [128, 256])
    on_a2 = ["explain", "512x512x512", "--target", "atlas-a2"]
    assert "inner_c_buffer: the inner tile's sums" in tilemul.refuses(*on_a2, "--tile", "256x256")
    assert "supported_types" in tilemul.refuses(*on_a2, "--type", "e4m3")
    assert "outer_buffer" in tilemul.refuses(*on_a2, "--outer-tile", "128x128x1024")
    assert "whole_granules" in tilemul.refuses(*on_a2, "--tile", "100x128")


def test_nine_tiles_on_four_workers(tilemul):
    found = explain(tilemul, "384x384x128", "--workers", "4", "--tile", "128x128x4")
    utilisation = [found["timelines"][name]["utilisation"] for name in SCHEDULES]
    assert (utilisation[0], utilisation[2]) == (0.75, 1)
    assert 0.75 < utilisation[1] <= 1


@pytest.mark.parametrize(
    "arguments",
    [
        "8x8x8",
        "16x16x262144 --workers 132",
        "1x4096x4096 --b-type bf16 --packed",
        "1x512x512 --quantize int4 --packed --precision int8",
        "300x5x9000 --type i8 --trans-a --workers 7 --schedule split_k",
        "100000x100000x100000 --workers 192 --tile 4096x4096",
    ],
)
def test_a_cpu_plan_has_reasons_and_a_picture(tilemul, arguments):
    found = explain(tilemul, *arguments.split(), "--svg", "plan.svg")
    assert list(found["timelines"]) == SCHEDULES
    assert found["schedule"] in SCHEDULES
    text = tilemul("explain", *arguments.split()).stdout.decode()
    for key in ("kernel", "kernel_reason", "blocking", "schedule_reason"):
        assert found[key]
        assert found[key] in text
    assert f"worker {found['workers'] - 1} " in text
    assert set(SCHEDULES) <= set(ElementTree.parse("plan.svg").getroot().itertext())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("8x8", "MxNxK"),
        ("8x8x8 --workers 0", "--workers is 0"),
        ("8x8x8 --tile 0x8", "positive_extents"),
        ("8x8x8 --target tpu", "--target tpu is unknown"),
        ("8x8x8 --buffers 3", "add --target"),
        ("8x8x8 --target ascend950 --packed", "has no --packed"),
        ("8x8x8 --svg nowhere/plan.svg", "nowhere/plan.svg"),
    ],
)
def test_bad_arguments(tilemul, arguments, message):
    assert message in tilemul.refuses("explain", *arguments.split())
