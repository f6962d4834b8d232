"""Every kernel, those for GPUs too, with every tile shape."""

import numpy as np
import pytest

import shaderir
from shaderir.device import MatrixConfig
from shaderir.ops.library.matmul import variants
from shaderir.ops.library.matmul.tuning import matmul_with
from shaderir.ops.run.executable import kernel_for
from shaderir.spirv_emit.tools import validate
from tests.ops.matmuls.devices import as_cpu, as_gpu, described_as, dispatch_of
from tests.ops.matmuls.reference import check_product, random, transposed

TABLES = variants.CPU_VARIANTS, variants.GPU_VARIANTS
EVERY = list(dict.fromkeys(variant for table in TABLES for listed in table.values() for variant in listed))
ONE_OF_EACH = [
    variants.Variant("small", (4, 64, 1)),
    variants.Variant("cpu", (8, 32, 4)),
    variants.Variant("vector", (4, 4, 8)),
    variants.Variant("gemv", (4, 32, 8), (4, 8)),
    variants.Variant("tiled", (32, 32, 8), (4, 4)),
]
LAYOUTS = {"NN": (False, False), "NT": (False, True), "TN": (True, False), "TT": (True, True)}


def check_variant(variant, sizes, dtype="f4", layout="NN", splits=1):
    m, n, k = sizes
    a, b = random((2, m, k), dtype), random((2, k, n), dtype)
    if a.dtype.kind == "f":  # A kernel that pads k with zeros must not multiply these by them.
        a[0, -1, -1] = b[1, -1, -1] = np.inf
    a, b = (transposed(x) if flip else x for x, flip in zip((a, b), LAYOUTS[layout], strict=True))
    check_product(matmul_with(variant, a, b, splits), a, b)


def as_bytes(a, b, out):
    return {name: x.ravel("K").view(np.uint8) for name, x in zip("abc", (a, b, out), strict=True)}


def check_in_the_interpreter(info, variant, dtype):
    """For what the device cannot run. This finds races, stray indices and reads of unwritten memory too."""
    m, n, k = variant.tile[0] - 3, variant.tile[1] + 8, variant.tile[2] + 8
    a, b, out = random((m, k), dtype), random((k, n), dtype), np.zeros((m, n), dtype)
    step = dispatch_of(info, variant, a, b, out)
    validate(shaderir.compile(step.wgsl, passes=step.kernel.passes, bounds_checks=False).spirv)
    interpreter = shaderir.Interpreter(subgroup_size=info.subgroup_size)
    kernel = interpreter.kernel(step.wgsl, zero_workgroup_memory=False)
    kernel.dispatch(step.workgroups, params=step.params, **as_bytes(a, b, out))
    check_product(out, a, b)


def ragged(variant):
    rows, columns, depth = variant.tile
    return rows + 3, columns + 5, 2 * depth + 7


@pytest.fixture
def on_tensor_cores(device):
    return variants.subgroup_variants(device.info) or pytest.skip("the device has no subgroup matrices")


@pytest.mark.parametrize("variant", EVERY, ids=str)
def test_every_tile_shape(device, variant):
    if variants.fits(variant, device.info):
        check_variant(variant, ragged(variant))
    else:
        check_in_the_interpreter(device.info, variant, "f4")


@pytest.mark.parametrize(
    ("sizes", "layout"),
    [((36, 44, 140), "NT"), ((36, 44, 140), "TN"), ((1, 5, 3), "TT"), ((2, 8, 12), "NN")],
    ids=str,
)
@pytest.mark.parametrize("variant", ONE_OF_EACH, ids=str)
def test_every_layout(device, variant, sizes, layout):
    check_variant(variant, sizes, layout=layout)


@pytest.mark.parametrize("dtype", ["f2", "i4"])
@pytest.mark.parametrize("variant", ONE_OF_EACH, ids=str)
def test_every_dtype_with_k_split(device, variant, dtype):
    check_variant(variant, (2, 36, 204), dtype, splits=3)


def test_subgroup_matrices(on_tensor_cores):
    for variant in on_tensor_cores:
        check_variant(variant, ragged(variant), "f2")


@pytest.mark.parametrize(
    ("unit", "size", "count"),
    [((16, 16, 16), 32, 1), ((16, 8, 16), 32, 5), ((8, 8, 16), 16, 1)],
    ids=["16x16x16", "16x8x16", "8x8x16"],
)
def test_the_subgroup_matrices_of_gpus_in_the_interpreter(device, unit, size, count):
    facts = {"subgroup_size": size, "matrix_configs": (MatrixConfig(*unit, "f16", "f32"),)}
    info = described_as(as_gpu(device.info, **facts), {"maxComputeSharedMemorySize": 49152})
    offered = variants.subgroup_variants(info)
    assert len(offered) >= count
    for variant in offered[:count]:
        check_in_the_interpreter(info, variant, "f2")


@pytest.mark.parametrize(
    ("sizes", "layout"),
    [((36, 44, 52), "NT"), ((36, 44, 52), "TN"), ((40, 24, 56), "NN"), ((40, 24, 8), "TT")],
    ids=str,
)
def test_subgroup_matrices_with_wide_loads(on_tensor_cores, sizes, layout):
    check_variant(on_tensor_cores[-1], sizes, "f2", layout)


def test_sums_that_need_no_conversion_are_stored_straight_from_subgroup_matrices(device, on_tensor_cores):
    a, b, out = random((40, 24), "f2"), random((24, 36), "f2"), np.zeros((40, 36), "f4")
    step = dispatch_of(device.info, on_tensor_cores[-1], a, b, out)
    assert "const DIRECT = true;" in step.wgsl
    kernel_for(step, device).dispatch(step.workgroups, params=step.params, **as_bytes(a, b, out))
    check_product(out, a.astype("f4"), b.astype("f4"))


@pytest.mark.parametrize("describe", [as_cpu, as_gpu])
def test_the_least_vulkan_device_has_a_variant_of_each_kind(device, describe):
    limits = {"maxComputeSharedMemorySize": 16384, "maxComputeWorkGroupInvocations": 128}
    assert all(variants.candidates(described_as(describe(device.info), limits)).values())


def test_a_gpu_with_few_registers_and_little_workgroup_memory_keeps_few_sums(device):
    info = described_as(as_gpu(device.info, "arm"), {"maxComputeSharedMemorySize": 16384})
    assert variants.candidates(info)["large"][0].part == (8, 4)
