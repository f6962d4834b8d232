"""A GPU's kernels, held to the profiler: no bank conflict, and no wasted sector in an inner loop."""

import re

import numpy as np
import pytest

import shaderir
from shaderir.device import MatrixConfig
from shaderir.ops.library.matmul import variants
from tests.ops import workloads
from tests.ops.matmuls.devices import as_gpu, described_as, dispatch_of
from tests.ops.matmuls.reference import transposed

# These kernels store their results, and read their epilogue's operands, once and after their loop.
AFTER_THE_LOOP = re.compile(r"^\s*(c|out)\[|epilogue\(")
LOOPING = ("matmul_", "attention", "reduce")

# Where a warp leaves part of a sector to a later instruction, and so to the cache: by operator and kernel,
# how many sectors it may touch for each that it needs.
ALLOWED = {
    ("matmul", "matmul_small"): 4,  # A row of A is read one step at a time.
    ("attention", "attention_merge"): 2,  # Two numbers follow each part's sums, and shift the next.
    ("conv", "map"): 4,  # Weights and images are turned so that their channels come last.
    ("conv", "permute"): 5,
    ("conv", "window"): 2,  # A tap starts beside the edge of a sector.
    ("pool", "window"): 2,  # With a stride of 2, a tap reads every second element.
    ("conv_transpose", "matmul_"): 4,  # Each phase reads every second tap of the weights.
    ("linear_nbits", "matmul_tiled"): 8,  # A slice holds 8 bytes of each row's codes, and one scale.
}


@pytest.fixture
def gpu(device):
    facts = {"subgroup_size": 32, "subgroup_sizes": (32,), "matrix_configs": ()}
    info = as_gpu(device.info, **facts)
    features = info.features | {"shaderInt64"}  # Without it, indices are read as halves of their words.
    return described_as(info, {"maxComputeSharedMemorySize": 49152}, features=features)


def wastes(step, memory, allowed=1):
    """The lines of one workgroup of the dispatch that conflict, or touch more sectors than `allowed`."""
    bound = {x.name: memory[x.buffer][x.start : x.stop] for x in step.windows}
    kernel = shaderir.Profiler(sample=1).kernel(step.wgsl, step.kernel.entry_point)
    lines = kernel.dispatch(step.workgroups, params=step.params, **bound).lines
    assert any(line.sectors_touched for line in lines)
    return [
        f"{step.name}: {line.text.strip()}: {line.wastes}"
        for line in lines
        if line.bank_conflicts
        or (
            line.sectors_touched > allowed * line.sectors_needed
            and not (step.name.startswith(LOOPING) and AFTER_THE_LOOP.search(line.text))
        )
    ]


@pytest.mark.parametrize(
    "workload",
    [
        *(w for w in workloads.PRODUCTS if w is not workloads.RAGGED),
        *(
            w
            for w in workloads.OTHERS
            if not w.operator.endswith(("1d", "3d")) and w is not workloads.RAGGED_BYTES
        ),
        workloads.work("transpose", workloads.ROWS).in_half(),
        workloads.work("gelu", workloads.ROWS).in_half(),
    ],
    ids=str,
)
def test_an_operator(gpu, workload):
    plan = workload.plan(gpu)
    memory = [np.zeros(buffer.nbytes + 16, np.uint8) for buffer in plan.buffers]
    for step in {step.kernel: step for step in (*plan.setup, *plan.dispatches)}.values():
        known = [n for (name, kernel), n in ALLOWED.items() if name in str(workload) and kernel in step.name]
        assert not wastes(step, memory, max(known, default=1))


def product_wastes(info, variant, dtype, flips, ragged):
    """`ragged` factors are read one element at a time, and their runs may straddle two sectors."""
    m, n, k = (size - ragged for size in (*variant.tile[:2], 2 * variant.tile[2]))
    a, b, out = np.zeros((m, k), dtype), np.zeros((k, n), dtype), np.zeros((m, n), dtype)
    a, b = (transposed(x) if flip else x for x, flip in zip((a, b), flips, strict=True))
    return wastes(dispatch_of(info, variant, a, b, out), [np.zeros(2**18, np.uint8)] * 3, 2 if ragged else 1)


@pytest.mark.parametrize(
    ("vendor", "kind", "layout", "ragged"),
    [
        ("nvidia", "large", "TN", False),
        ("nvidia", "large", "NN", True),
        ("amd", "large", "NN", False),
        ("nvidia", "half", "NN", False),
        ("nvidia", "half", "TT", False),
        ("nvidia", "half", "NN", True),
    ],
)
def test_the_large_tiles_in_each_way_of_loading(gpu, vendor, kind, layout, ragged):
    info = described_as(gpu, matrix_configs=(MatrixConfig(16, 16, 16, "f16", "f32"),), vendor=vendor)
    table = variants.candidates(info)
    variant, dtype = (table["half"][1], "f2") if kind == "half" else (table["large"][0], "f4")
    assert not product_wastes(info, variant, dtype, [letter == "T" for letter in layout], ragged)
