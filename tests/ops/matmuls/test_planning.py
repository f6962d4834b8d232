import numpy as np
import pytest

from shaderir.device import MatrixConfig
from shaderir.ops.execution import Executable, bytes_of
from shaderir.ops.matmuls import Epilogue, plan_addmm, plan_matmul, tuning
from shaderir.ops.matmuls.planning import LONGEST_SUM
from shaderir.ops.matmuls.variants import subgroup_variants
from shaderir.ops.planner import Planner
from shaderir.ops.tensors import F16, F32
from tests.ops.matmuls.devices import as_cpu, as_gpu, described_as
from tests.ops.matmuls.reference import check_product, random


def planned(info, function, *shapes, dtype=F32, constant=()):
    p = Planner(info)
    result = function(p, *(p.input(shape, dtype, constant=i in constant) for i, shape in enumerate(shapes)))
    assert p.claim(result)
    return p.finish([result])


def run(device, plan, *arrays):
    executable = Executable(plan, device)
    (result,) = executable.results()
    memory = {i: bytes_of(device.array(array)) for i, array in enumerate(arrays)}
    executable.submit(memory | {plan.results[0].buffer: bytes_of(result)})
    return result.numpy()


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
        (as_gpu, (9999, 4, 4), (9999, 4, 4), ["small"]),
        (as_gpu, (4096, 4096), (4096, 4096), ["tiled"]),
        (as_gpu, (4096, 4096), (4096,), ["vector"]),
        (as_gpu, (1, 4096), (4096, 1024), ["vector", "sum"]),
        (as_gpu, (64, 8192), (8192, 64), ["tiled", "sum"]),
    ],
)
def test_the_kernel_follows_the_device_and_the_shape(device, describe, a, b, expected):
    assert kernels(planned(describe(device.info), plan_matmul, a, b).dispatches) == expected


@pytest.mark.parametrize("describe", [as_cpu, as_gpu])
def test_a_new_size_needs_no_new_shader(device, describe):
    shapes = [((1200, 900), (900, 1500)), ((3000, 64), (64, 2048))]
    assert len({planned(describe(device.info), plan_matmul, *pair).wgsl for pair in shapes}) == 1


def test_constant_weights_are_packed_once(device):
    plan = planned(as_cpu(device.info), plan_matmul, (40, 100), (100, 70), constant=[1])
    assert (kernels(plan.setup), kernels(plan.dispatches)) == (["pack"], ["cpu"])


def test_a_transposed_batch_is_packed_into_panels(device):
    a, b = random((2, 1, 129, 259)), random((2, 259, 261))
    plan = planned(as_cpu(device.info), lambda p, a, b: plan_matmul(p, a, b.swapped()), a.shape, b.mT.shape)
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
    info = described_as(device.info, {"maxStorageBufferRange": 4096})
    plan = planned(info, plan_addmm, bias.shape, a.shape, b.shape)
    assert max(w.stop - w.start for dispatch in plan.dispatches for w in dispatch.windows) <= 4096
    check_product(run(device, plan, bias, a, b), a, b, bias)


def test_no_loop_is_long_enough_for_a_driver_to_cut(device):
    plan = planned(as_cpu(device.info), plan_matmul, (64, 100_000), (100_000, 64))
    assert max(np.frombuffer(dispatch.params, np.uint32)[2] for dispatch in plan.dispatches) <= LONGEST_SUM


def test_an_epilogue_too_large_for_push_constants(device):
    arrays = [
        random(shape, seed=i) for i, shape in enumerate([(2, 3, 4), (2, 4, 5), (5,), (3, 1), (2, 1, 1), ()])
    ]

    def plan_fused(p, a, b, *operands):
        body, helpers = (
            "return twice(x) + e0 + s0 * e1 + e2 * e3;",
            "fn twice(x: Acc) -> Acc { return 2 * x; }",
        )
        return plan_matmul(p, a, b, Epilogue(body, operands, (0.5,), helpers))

    plan = planned(
        described_as(device.info, {"maxPushConstantsSize": 128}), plan_fused, *(x.shape for x in arrays)
    )
    a, b, e0, e1, e2, e3 = arrays
    assert "var<uniform> params" in plan.wgsl
    np.testing.assert_allclose(run(device, plan, *arrays), 2 * (a @ b) + e0 + 0.5 * e1 + e2 * e3, atol=1e-5)


def test_tensor_cores_take_the_shape_that_the_device_reports(device, monkeypatch):
    configs = MatrixConfig(16, 16, 16, "f16", "f16"), MatrixConfig(16, 8, 16, "f16", "f32")
    info = as_gpu(device.info, subgroup_size=32, matrix_configs=configs)
    monkeypatch.setattr(tuning, "try_tensor_cores", lambda info: subgroup_variants(info)[0])
    shapes = (2048, 2048), (2048, 2048)
    assert "const UNIT_N = 8;" in planned(info, plan_matmul, *shapes, dtype=F16).wgsl
    assert kernels(planned(info, plan_matmul, *shapes).dispatches) == ["tiled"]
