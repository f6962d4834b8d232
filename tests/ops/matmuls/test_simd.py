"""The kernels for CPU drivers that have addresses."""

from unittest.mock import patch

import numpy as np
import pytest

from shaderir import ops
from shaderir.graph import Graph
from shaderir.ops.definition import REGISTRY
from shaderir.ops.dtypes import F32
from shaderir.ops.expression import Load
from shaderir.ops.kernels.fused import write_expression
from shaderir.ops.kernels.lanes import simd_lanes
from shaderir.ops.library.matmul import simd_kernels
from shaderir.ops.library.matmul.operators import ADDMM, MATMUL, MatrixProduct
from shaderir.ops.library.matmul.product import product_of
from shaderir.ops.library.matmul.selection import choose
from shaderir.ops.library.matmul.tuning import matmul_with
from shaderir.ops.library.matmul.variants import SIMD_VARIANTS, Variant
from shaderir.ops.plan.builder import PlanBuilder
from tests.ops.matmuls.devices import as_simd_cpu
from tests.ops.matmuls.reference import check_product, random, transposed
from tests.ops.matmuls.test_variants import check_variant, ragged
from tests.ops.support import interpret, planned

SIMD, DOTS = Variant("simd", (4, 64, 4)), Variant("dots", (2, 8, 16))
# Each takes another path: b in whole vectors, in ragged rows, scattered, or narrower than a register.
CASES = [
    (SIMD, (5, 72, 8), "NN"),
    (SIMD, (3, 37, 7), "TN"),
    (SIMD, (2, 19, 9), "NT"),
    (SIMD, (6, 3, 3), "NN"),
    (DOTS, (3, 11, 32), "NT"),
    (DOTS, (1, 5, 37), "NT"),
    (DOTS, (2, 9, 3), "NT"),
    (DOTS, (2, 9, 16), "TT"),
]


def written(p, expression, shape):
    write_expression(p, expression, out := p.temporary(shape, F32))
    return out


@pytest.fixture
def lanes(device):
    return simd_lanes(device.info) or pytest.skip("these kernels are not for this device")


@pytest.fixture
def always_packed(device, monkeypatch):
    monkeypatch.setattr(simd_kernels, "_DISPATCH", -np.inf)
    with patch.dict(device.memo, clear=True):
        yield


@pytest.mark.usefixtures("lanes")
@pytest.mark.parametrize("kind", ["vector", "dots", "narrow", "large"])
def test_the_default_tiles(kind):
    variant = SIMD_VARIANTS[kind][0]
    check_variant(variant, ragged(variant), layout="NT" if kind == "dots" else "NN")


@pytest.mark.usefixtures("lanes")
@pytest.mark.parametrize(("variant", "sizes", "layout"), CASES, ids=str)
def test_every_layout(variant, sizes, layout):
    check_variant(variant, sizes, layout=layout)


@pytest.mark.usefixtures("lanes")
@pytest.mark.parametrize("sizes", [(1, 20, 512), (2, 20, 259), (5, 70, 515)], ids=str)
def test_a_loop_of_stores_with_three_spans_or_an_empty_one(sizes):
    check_variant(SIMD, sizes)


@pytest.mark.usefixtures("lanes")
@pytest.mark.parametrize(
    ("variant", "dtype"), [(SIMD, "f2"), (SIMD, "i4"), (DOTS, "f2"), (DOTS, "u4")], ids=str
)
def test_other_dtypes_with_k_split(variant, dtype):
    check_variant(variant, (2, 36, 100), dtype, "NT" if variant is DOTS else "NN", splits=3)


@pytest.mark.usefixtures("lanes", "always_packed")
def test_a_batch_is_packed_into_panels():
    a, b = random((3, 1, 5, 21)), transposed(random((2, 21, 45)))
    assert "matmul_pack" in str(ops.explain(matmul_with, SIMD, a, b))
    check_product(matmul_with(SIMD, a, b), a, b)


@pytest.mark.usefixtures("lanes")
@pytest.mark.parametrize("bias", [(43,), (30, 1), (43, 30)], ids=["row", "column", "transposed"])
def test_an_epilogue_reads_its_operands_in_any_layout(bias):
    a, b, bias = random((30, 20)), random((20, 43)), random(bias)
    bias = bias.T if bias.shape == (43, 30) else bias
    assert "matmul_simd" in str(ops.explain(ops.addmm, bias, a, b))
    check_product(ops.addmm(bias, a, b), a, b, bias)


@pytest.mark.usefixtures("lanes")
def test_more_matrices_than_a_grid_has_room_for():
    a, b = random((66_000, 2, 8)), random((66_000, 8, 8))
    assert ops.explain(matmul_with, SIMD, a, b).dispatches[0].workgroups[2] > 65_535
    check_product(matmul_with(SIMD, a, b), a, b)


@pytest.mark.parametrize("width", [4, 8])
@pytest.mark.parametrize(("variant", "sizes", "layout"), CASES, ids=str)
def test_no_index_strays_at_any_width_of_register(device, variant, sizes, layout, width):
    m, n, k = sizes
    a, b = random((m, k)), random((k, n))
    a, b = (transposed(x) if flip == "T" else x for x, flip in zip((a, b), layout, strict=True))
    start, info = PlanBuilder.__init__, as_simd_cpu(device.info, width)
    with (
        patch.object(PlanBuilder, "__init__", lambda p, _: start(p, info)),
        patch.dict(device.memo, clear=True),
    ):
        check_product(interpret(device, matmul_with, variant, a, b, 1), a, b)


def test_a_weight_is_packed_alike_for_any_number_of_rows(device):
    plans = [planned(as_simd_cpu(device.info), MATMUL, (m, 96), (96, 200), constant=[1]) for m in (1, 7, 300)]
    assert {step.name for step in plans[0].setup} == {"matmul_pack"}
    assert plans[0].setup == plans[1].setup == plans[2].setup
    assert [step.name for step in plans[2].dispatches] == ["matmul_simd"]


@pytest.mark.parametrize("m", [1, 64])
def test_a_large_weight_that_is_also_read_in_place_is_not_packed(device, m):
    p = PlanBuilder(as_simd_cpu(device.info))
    table = p.constant((50000, 768), F32)
    x = written(p, Load(table.sliced(0, 0, m)) + Load(p.input((m, 768), F32)), (m, 768))
    written(p, MatrixProduct(x, table.swapped(), F32), (m, 50000))
    assert not p.finish([]).setup


@pytest.mark.parametrize("along_k", [False, True])
def test_no_product_is_estimated_to_take_much_longer_than_one_with_more_rows(device, along_k):
    p, estimates = PlanBuilder(as_simd_cpu(device.info)), []
    b = p.input((1280, 2304), F32, (1, 1280) if along_k else None)
    for m in range(1, 140):
        product = product_of(p.input((m, 1280), F32), b, p.temporary((m, 2304), F32), F32)
        estimates.append(simd_kernels.cycles(p.info, *choose(p, product)))
    assert all(fewer <= 1.3 * min(estimates[m:]) for m, fewer in enumerate(estimates))
    assert np.ptp(estimates) > 20 * estimates[0]


def test_layers_of_any_depth_share_a_kernel_with_an_epilogue(device):
    info = as_simd_cpu(device.info)
    plans = [planned(info, ADDMM, (384,), (128, k), (k, 384), constant=[0, 2]) for k in (64, 384, 1536)]
    assert len({plan.dispatches[0].kernel for plan in plans}) == 1


def test_a_round_of_stores_loads_a_bias_once_for_all_its_rows(device):
    def loads(*bias):
        (dispatch,) = planned(as_simd_cpu(device.info), ADDMM, bias, (32, 64), (64, 64)).dispatches
        return dispatch.ir.count("__loadAddress")

    span, rows = 32, 4
    assert loads(32, 64) - loads(64) == (rows - 1) * span


def test_convolutions_of_all_sizes_share_a_kernel(device):
    kernels = set()
    for channels, side in (64, 58), (128, 30), (256, 16), (512, 9):
        shapes = (1, channels, side, side), (channels, channels, 3, 3), (channels,)
        kernels.add(
            planned(as_simd_cpu(device.info), REGISTRY["conv2d"], *shapes, constant=[1, 2])
            .dispatches[-1]
            .kernel
        )
    assert len(kernels) == 1


@pytest.mark.usefixtures("lanes")
@pytest.mark.parametrize("rows", [1, 2, 21])
def test_a_layer_with_a_packed_weight_and_a_bias(rows):
    x, weight, bias = random((rows, 70)), random((70, 299)), random((299,))
    g = Graph()
    g.output("y", g.node("addmm", g.weight("bias", bias), g.input("x", x.shape), g.weight("w", weight)))
    check_product(g.compile().run(x=x)["y"], x, weight, bias)


@pytest.mark.usefixtures("lanes")
def test_strided_shortcuts_of_all_sizes_share_a_kernel():
    kernels = set()
    for channels, side in (64, 56), (256, 14):
        x, weight, g = random((1, channels, side, side)), random((2 * channels, channels, 1, 1)), Graph()
        g.output("y", g.node("conv2d", g.input("x", x.shape), g.weight("w", weight), stride=2))
        compiled = g.compile()
        pixels = x[0, :, ::2, ::2].reshape(channels, -1)
        check_product(compiled.run(x=x)["y"].reshape(2 * channels, -1), weight[..., 0, 0], pixels)
        kernels.add(compiled.plan().dispatches[-1].kernel)
    assert len(kernels) == 1
