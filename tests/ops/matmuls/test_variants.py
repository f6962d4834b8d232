"""Every kernel, those for GPUs too, with every tile shape that the device can run."""

import numpy as np
import pytest

from shaderir.ops.matmuls import variants
from shaderir.ops.matmuls.tuning import matmul_with
from tests.ops.matmuls.devices import as_cpu, as_gpu, described_as
from tests.ops.matmuls.reference import check_product, random, transposed

TABLES = variants.CPU_VARIANTS, variants.GPU_VARIANTS
EVERY = list(dict.fromkeys(variant for table in TABLES for listed in table.values() for variant in listed))
ONE_OF_EACH = [
    variants.Variant("small", (4, 64, 1)),
    variants.Variant("cpu", (8, 32, 4)),
    variants.Variant("vector", (4, 4, 8)),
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


def ragged(variant):
    rows, columns, depth = variant.tile
    return rows + 3, columns + 5, 2 * depth + 7


@pytest.fixture
def on_tensor_cores(device):
    return variants.subgroup_variants(device.info) or pytest.skip("the device has no subgroup matrices")


@pytest.mark.parametrize("variant", EVERY, ids=str)
def test_every_tile_shape(device, variant):
    if not variants.fits(variant, device.info):
        pytest.skip("the device has no room for this tile")
    check_variant(variant, ragged(variant))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("sizes", [(36, 44, 140), (1, 5, 3)], ids=["wide", "ragged"])
@pytest.mark.parametrize("variant", ONE_OF_EACH, ids=str)
def test_every_layout(device, variant, sizes, layout):
    check_variant(variant, sizes, layout=layout)


@pytest.mark.parametrize("dtype", ["f2", "i4", "u4"])
@pytest.mark.parametrize("variant", ONE_OF_EACH, ids=str)
def test_every_dtype_with_k_split(device, variant, dtype):
    check_variant(variant, (12, 36, 204), dtype, splits=3)


def test_subgroup_matrices(on_tensor_cores):
    # A CPU driver takes seconds to compile each subgroup matrix product, so it gets the smallest.
    check_variant(on_tensor_cores[-1], ragged(on_tensor_cores[-1]), "f2")


@pytest.mark.parametrize("layout", ["NT", "TN"])
def test_subgroup_matrices_with_wide_loads(on_tensor_cores, layout):
    check_variant(on_tensor_cores[-1], (36, 44, 52), "f2", layout)


@pytest.mark.parametrize("describe", [as_cpu, as_gpu])
def test_the_least_vulkan_device_has_a_variant_of_each_kind(device, describe):
    limits = {"maxComputeSharedMemorySize": 16384, "maxComputeWorkGroupInvocations": 128}
    assert all(variants.candidates(described_as(describe(device.info), limits)).values())
