"""Descriptions of devices that are not here, to plan for. What is planned also runs on the real one."""

from dataclasses import replace

from shaderir.ops.dtypes import computed_as
from shaderir.ops.library.matmul.cutting import plan_product
from shaderir.ops.library.matmul.product import product_of
from shaderir.ops.plan.builder import PlanBuilder
from tests.ops.support import without_addresses


def described_as(info, limits=(), **facts):
    return replace(info, limits={**info.limits, **dict(limits)}, **facts)


def as_gpu(info, vendor="nvidia", **facts):
    return described_as(info, **{"kind": "discrete", "vendor": vendor, "compute_units": 40, **facts})


def as_cpu(info, **facts):
    """A CPU driver whose kernels reach buffers only through bindings."""
    return described_as(without_addresses(info), kind="cpu", compute_units=2, **facts)


def as_simd_cpu(info, lanes=8):
    """A CPU driver that has addresses, as lavapipe 26 does."""
    features = info.features | {"bufferDeviceAddress", "shaderInt64", "subgroupBasic", "subgroupShuffle"}
    facts = {"features": features, "subgroup_size": lanes, "subgroup_sizes": (lanes,), "loop_limit": None}
    return described_as(info, {"maxPushConstantsSize": 256}, kind="cpu", compute_units=2, **facts)


def dispatch_of(info, variant, a, b, out):
    """The one dispatch in which the variant computes `out = a @ b`, for arrays that lie as these do."""
    p = PlanBuilder(info)
    tensors = [p.input(x.shape, x.dtype, tuple(n // x.itemsize for n in x.strides)) for x in (a, b, out)]
    plan_product(p, product_of(*tensors, computed_as(out.dtype)), variant, splits=1)
    (step,) = p.finish([]).dispatches
    return step
