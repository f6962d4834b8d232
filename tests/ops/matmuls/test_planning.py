import numpy as np
import pytest

from shaderir.device import MatrixConfig
from shaderir.ops.dtypes import F16, F32
from shaderir.ops.expression import Function, Load
from shaderir.ops.kernels.fused import write_expression
from shaderir.ops.library.matmul import cutting, tuning
from shaderir.ops.library.matmul.cutting import LONGEST_SUM
from shaderir.ops.library.matmul.operators import ADDMM, MATMUL, MatrixProduct
from shaderir.ops.library.matmul.variants import subgroup_variants
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.run.executable import Executable
from tests.ops.matmuls.devices import as_cpu, as_gpu, as_simd_cpu, described_as
from tests.ops.matmuls.reference import check_product, random
from tests.ops.support import planned, without_addresses


def plan_of(info, expression, out_shape, *shapes):
    p = PlanBuilder(info)
    inputs, out = [p.input(shape, F32) for shape in shapes], p.temporary(out_shape, F32)
    write_expression(p, expression(*inputs), out)
    assert p.claim(out)
    return p.finish([out])


def run(device, plan, *arrays):
    (result,) = Executable(plan, device, {}, keeps_memory=False).on_host(arrays)
    return result


def kernels(dispatches):
    return [dispatch.name.removeprefix("matmul_") for dispatch in dispatches]


@pytest.mark.parametrize(
    ("describe", "a", "b", "expected"),
    [
        (as_cpu, (8, 8), (8, 8), ["small"]),
        (as_cpu, (1, 2048), (2048, 2048), ["vector"]),
        (as_cpu, (2048, 2048), (2048,), ["vector"]),
        (as_cpu, (50, 100, 100), (50, 100, 100), ["cpu"]),
        (as_cpu, (900, 900), (900, 900), ["cpu"]),
        (as_simd_cpu, (8, 8), (8, 8), ["small"]),
        (as_simd_cpu, (9999, 8, 8), (9999, 8, 8), ["simd"]),
        (as_simd_cpu, (1, 2048), (2048, 2048), ["simd"]),
        (as_simd_cpu, (2048, 2048), (2048,), ["dots"]),
        (as_simd_cpu, (2048, 2048), (2048, 2048), ["pack", "simd"]),
        (as_gpu, (9999, 4, 4), (9999, 4, 4), ["small"]),
        (as_gpu, (4096, 4096), (4096, 4096), ["tiled"]),
        (as_gpu, (4096, 4096), (4096,), ["gemv"]),
        (as_gpu, (1, 4096), (4096, 1024), ["gemv", "sum"]),
        (as_gpu, (64, 8192), (8192, 64), ["tiled", "sum"]),
    ],
)
def test_the_kernel_follows_the_device_and_the_shape(device, describe, a, b, expected):
    assert kernels(planned(describe(device.info), MATMUL, a, b).dispatches) == expected


@pytest.mark.parametrize("describe", [as_cpu, as_gpu])
def test_a_new_size_needs_no_new_shader(device, describe):
    shapes = [((1200, 900), (900, 1500)), ((3000, 64), (64, 2048))]
    assert len({planned(describe(device.info), MATMUL, *pair).wgsl for pair in shapes}) == 1


def test_constant_weights_are_packed_once(device):
    plan = planned(as_cpu(device.info), MATMUL, (40, 100), (100, 70), constant=[1])
    assert (kernels(plan.setup), kernels(plan.dispatches)) == (["pack"], ["cpu"])


def test_a_transposed_batch_is_packed_into_panels(device):
    a, b = random((2, 1, 129, 259)), random((2, 259, 261))
    plan = plan_of(
        as_cpu(device.info),
        lambda a, b: MatrixProduct(a, b.swapped(), F32),
        (a @ b).shape,
        a.shape,
        b.mT.shape,
    )
    assert kernels(plan.dispatches) == ["pack", "cpu"]
    check_product(run(device, plan, a, b.mT), a, b)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((150, 9), (9, 7)),
        ((7, 9), (9, 150)),
        ((3, 1500), (1500, 2)),
        ((60, 2), (2, 50)),
        ((2, 3), (3, 1100)),
        ((40, 6, 7), (40, 7, 6)),
    ],
    ids=str,
)
def test_operands_larger_than_a_binding_go_in_pieces(device, a, b):
    a, b = random(a), random(b)
    bias = random((a @ b).shape)
    info = described_as(without_addresses(device.info), {"maxStorageBufferRange": 4096})
    plan = planned(info, ADDMM, bias.shape, a.shape, b.shape)
    assert max(w.stop - w.start for dispatch in plan.dispatches for w in dispatch.windows) <= 4096
    check_product(run(device, plan, bias, a, b), a, b, bias)


@pytest.mark.parametrize("describe", [as_cpu, as_simd_cpu, as_gpu])
@pytest.mark.parametrize("sizes", [(2048, 50257, 4096), (12000, 12000, 12000), (4, 34_000_000, 4)], ids=str)
def test_large_products_need_no_huge_temporary(device, describe, sizes):
    m, n, k = sizes
    assert planned(describe(device.info), MATMUL, (m, k), (k, n)).temporary_bytes <= 2**28


def test_the_pieces_of_a_split_product_share_their_partial_sums(device, monkeypatch):
    monkeypatch.setattr(cutting, "_MOST_PARTIAL_BYTES", 1024)
    a, b = random((2, 9, LONGEST_SUM + 5)), random((LONGEST_SUM + 5, 21))
    plan = planned(device.info, MATMUL, a.shape, b.shape)
    assert kernels(plan.dispatches).count("sum") > 2
    check_product(run(device, plan, a, b), a, b)


def test_no_loop_is_long_enough_for_a_driver_to_cut(device):
    plan = planned(as_cpu(device.info), MATMUL, (64, 100_000), (100_000, 64))
    assert max(np.frombuffer(dispatch.params, np.uint32)[2] for dispatch in plan.dispatches) <= LONGEST_SUM


def test_an_epilogue_too_large_for_push_constants(device):
    arrays = [
        random(shape, seed=i) for i, shape in enumerate([(2, 3, 4), (2, 4, 5), (5,), (3, 1), (2, 1, 1), ()])
    ]

    def fused(a, b, *operands):
        twice = Function("twice({0})", "fn twice(x: Lanes) -> Lanes { return 2 * x; }")
        e0, e1, e2, e3 = map(Load, operands)
        return twice(MatrixProduct(a, b, F32)) + e0 + e1 * 0.5 + e2 * e3

    info = described_as(device.info, {"maxPushConstantsSize": 128})
    plan = plan_of(info, fused, (2, 3, 5), *(x.shape for x in arrays))
    assert kernels(plan.dispatches) == ["small"]
    a, b, e0, e1, e2, e3 = arrays
    assert "var<uniform> params" in plan.wgsl
    np.testing.assert_allclose(run(device, plan, *arrays), 2 * (a @ b) + e0 + 0.5 * e1 + e2 * e3, atol=1e-5)


def test_tensor_cores_take_the_shape_that_the_device_reports(device, monkeypatch):
    configs = MatrixConfig(16, 16, 16, "f16", "f16"), MatrixConfig(16, 8, 16, "f16", "f32")
    info = as_gpu(device.info, subgroup_size=32, matrix_configs=configs)
    monkeypatch.setattr(tuning, "try_tensor_cores", lambda info: subgroup_variants(info)[0])
    shapes = (2048, 2048), (2048, 2048)
    assert "const UNIT_N = 8;" in planned(info, MATMUL, *shapes, dtype=F16).wgsl
    assert kernels(planned(info, MATMUL, *shapes).dispatches) == ["tiled"]


@pytest.mark.parametrize("compute_units", [40, 82, 128])
def test_a_product_of_1024_cubed_gets_parts_of_8_by_8_on_a_large_gpu(device, compute_units):
    plan = planned(as_gpu(device.info, compute_units=compute_units), MATMUL, (1024, 1024), (1024, 1024))
    assert "const PART_M = 8;\nconst PART_N = 8;" in plan.dispatches[0].wgsl
