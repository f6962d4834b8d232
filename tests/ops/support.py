"""Arrays in many layouts, and plans for devices that we do not have."""

from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

import shaderir
from shaderir import ops
from shaderir.device import DeviceArray
from shaderir.ops.definition import Spec, as_list
from shaderir.ops.dtypes import F32
from shaderir.ops.pending import as_result, plan_operator
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.memory import Role
from shaderir.ops.run.eager import call

DTYPES = [np.float32, np.float16, np.int32, np.uint32]
FLOATS = DTYPES[:2]
LAYOUTS = ["plain", "permuted", "gaps", "offset", "reversed", "swapped bytes"]


def examples(count):
    return settings(
        max_examples=count,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def random(shape, dtype=np.float32, seed=0, special=False):
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind != "f":
        return rng.integers(0, 2**32, shape).astype(dtype)
    values = np.array(rng.standard_normal(shape), dtype)
    if special:
        chosen = rng.random(shape) < 0.1
        values[chosen] = rng.choice([np.nan, np.inf, -np.inf, 0], shape)[chosen]
    return values


def laid_out(array, layout, device=None):
    """The same values, in memory that is arranged differently."""
    put = device.array if device else np.array
    if not array.ndim or layout == "plain":
        return put(array)
    if layout == "permuted":
        order = np.roll(range(array.ndim), 1)
        return put(array.transpose(order).copy()).transpose(np.argsort(order).tolist())
    if layout == "gaps":
        return put(array.repeat(2, -1))[..., ::2]
    if layout == "offset" or device:
        return put(np.pad(array, 1))[(slice(1, -1),) * array.ndim]
    return array[::-1].copy()[::-1] if layout == "reversed" else array.astype(array.dtype.newbyteorder())


@st.composite
def operands(draw, shapes, dtype, device, special=False):
    """For each shape, the values and an operand that holds them; all on the device, or none."""
    home = draw(st.sampled_from([None, device]))
    values = [random(shape, dtype, draw(st.integers(0, 99)), special) for shape in shapes]
    return values, [laid_out(x, draw(st.sampled_from(LAYOUTS)), home) for x in values]


def wide(array):
    return array.astype(np.float64 if array.dtype.kind == "f" else np.int64)


def assert_close(found, expected, dtype=np.float32, scale=0.0):
    """Within a few roundings of `expected`, which is exact, or of terms as large as `scale`."""
    found = found.numpy() if isinstance(found, DeviceArray) else found
    assert (found.dtype, found.shape) == (dtype, np.shape(expected))
    if found.dtype.kind != "f":
        np.testing.assert_array_equal(found, np.asarray(expected).astype(dtype))
        return
    with np.errstate(over="ignore"):
        expected = np.where(
            np.isinf(np.asarray(expected).astype(dtype)), np.copysign(np.inf, expected), expected
        )
    rtol, tiny = (1e-3, 7e-5) if dtype == np.float16 else (4e-6, 1e-36)
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=tiny + 4e-6 * scale)


def planned(info, operator, *shapes, dtype=F32, constant=()):
    """The operator's plan for any device. `constant` has the positions of the inputs that are weights."""
    p = PlanBuilder(info)
    inputs = [(p.constant if i in constant else p.input)(shape, dtype) for i, shape in enumerate(shapes)]
    specs = operator.checked_inputs([Spec(shape, dtype) for shape in shapes])
    attributes = operator.checked_attributes({})
    outputs = plan_operator(p, operator, inputs, specs, attributes, operator.result(specs, attributes))
    return p.finish([as_result(p, output) for output in outputs])


def without_addresses(info):
    """The device as if kernels could reach buffers only through bindings, whose limit then holds."""
    return replace(info, features=info.features - {"bufferDeviceAddress"})


@contextmanager
def planned_as(device, kind=None, subgroups=True, lacking=(), **limits):
    """Operators plan for another kind of device, or for smaller limits, and run on this one."""
    info = replace(device.info, kind=kind or device.info.kind, limits=device.info.limits | limits)
    info = replace(info, features=info.features - set(lacking))
    if not subgroups:
        info = replace(info, features=info.features - {"subgroupArithmetic"})
    if "maxStorageBufferRange" in limits:
        info = without_addresses(info)
    start = PlanBuilder.__init__
    with (
        patch.object(PlanBuilder, "__init__", lambda p, _: start(p, info)),
        patch.dict(device.memo, clear=True),
    ):
        yield


def interpret(device, function, *arguments, **options):
    """What the device would run for an operator, with its indices unclamped and with no pass applied."""
    plan = ops.explain(function, *arguments, **options)
    memory = [np.full(-(-buffer.nbytes // 16) * 16, 0xFF, np.uint8) for buffer in plan.buffers]
    inputs = [data for data, buffer in zip(memory, plan.buffers, strict=True) if buffer.role is Role.INPUT]
    for data, array in zip(inputs, [x for x in arguments if isinstance(x, np.ndarray)], strict=True):
        data[: array.nbytes] = array.ravel("K").view(np.uint8)
    for data, buffer in zip(memory, plan.buffers, strict=True):
        if buffer.role is Role.FAULT:
            data[:] = 0
        data[: len(buffer.contents)] = np.frombuffer(buffer.contents, np.uint8)
    for step in plan.dispatches:
        interpreter = shaderir.Interpreter(subgroup_size=step.subgroup_size or device.info.subgroup_size)
        kernel = interpreter.kernel(
            step.wgsl,
            step.kernel.entry_point,
            dict(step.kernel.overrides),
            path=step.name,
            zero_workgroup_memory=step.kernel.zero_workgroup_memory,
        )
        bound = {window.name: memory[window.buffer][window.start : window.stop] for window in step.windows}
        kernel.dispatch(step.workgroups, **bound, **({} if step.params is None else {"params": step.params}))
    (result,) = plan.results
    return memory[result.buffer].view(result.dtype)[: result.size].reshape(result.shape)


def assert_matches_reference(operator, values, operands=None, **attributes):
    """`operands` hold the `values` in other layouts or on the device."""
    expected = operator.evaluate(values, operator.checked_attributes(attributes))
    found = as_list(call(operator, operands or values, **attributes))
    for result, exact in zip(map(np.asarray, found), expected, strict=True):
        if exact.dtype.kind != "f":
            np.testing.assert_array_equal(result, exact, strict=True)
            continue
        tolerance = 1e-3 if exact.dtype == np.float16 else 2e-5
        # A sum that cancels is as uncertain as its terms.
        scale = max(1, float(np.abs(exact[np.isfinite(exact)]).max(initial=0)))
        np.testing.assert_allclose(result, exact, rtol=tolerance, atol=tolerance * scale, strict=True)
