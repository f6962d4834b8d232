"""Makes one schedule serve every length of a cache, up to a capacity.

Each value that grows with the cache is given its shape at the capacity. Its first elements are the real
ones, and the rest are padding. That is right only if no step lets padding reach a real element, so the
schedule is compared at several lengths, and every step that differs must be of a kind that is known to
be safe. Attention is told the real length as it runs. An unsafe step that reads no cache is left to a
prelude, whose results become inputs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import DeviceInfo
from shaderir.graph.decoding.caches import Cache
from shaderir.graph.inference import Analysis
from shaderir.graph.nodes import Port
from shaderir.graph.steps import Schedule, Step, needed_steps, new_step
from shaderir.ops.definition import Spec, as_list
from shaderir.ops.dtypes import I32
from shaderir.ops.library.attention.cache import APPEND
from shaderir.ops.library.attention.operators import KEY_LENGTHS
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor

LENGTH = Port("")  # The cache's length once the run has appended to it. No value of a graph has this name.
_LENGTH_SPEC = Spec((), I32)
_GATHERS = ("take", "gather", "gather_nd")


class Trial(NamedTuple):
    """The graph at one length of its caches, which is `total` after the run."""

    total: int
    analysis: Analysis
    schedule: Schedule


class CannotPad(ArgumentError):
    """The graph must be planned for each length."""


def padded_schedule(
    trials: Sequence[Trial], caches: Mapping[str, Cache], presents: Mapping[str, Port], info: DeviceInfo
) -> tuple[Schedule, list[Port]]:
    """The schedule, and those of its inputs that a prelude must compute.

    The last trial is at the capacity. `presents` are the caches' outputs, which the schedule leaves out.
    """
    largest = trials[-1].schedule
    outlines = [[(step.name, step.operator, step.inputs) for step in each.schedule.steps] for each in trials]
    if not _all_equal(outlines):
        raise CannotPad("its patterns differ from one length to another")
    outputs = [port for port in largest.outputs if port not in presents.values()]
    for port in outputs:
        if not _all_equal([trial.analysis.specs[port.name] for trial in trials]):
            raise CannotPad(f"the shape of {port.name!r} depends on the cache's length")

    appended = {port.name: past for past, port in presents.items()}
    steps, from_caches = [], set(caches)
    left_out: dict[Port, Spec] = {}
    for versions in zip(*(trial.schedule.steps for trial in trials), strict=True):
        step = versions[-1]
        if any(port.name in from_caches for port in step.node.ports):
            from_caches.add(step.name)
        if past := appended.pop(step.name, None):
            step = _as_append(versions, trials, past, caches[past].axis)
        elif _all_equal([each.checked for each in versions]):
            pass
        elif KEY_LENGTHS in step.operator.inputs:
            step = _told_the_length(versions, trials)
        elif not (step.operator.built_in and _keeps_padding_apart(versions, trials, info)):
            if step.name in from_caches or step.name not in trials[-1].analysis.checked:
                raise _refusal(step)
            left_out |= {Port(step.name, index): spec for index, spec in enumerate(step.results)}
            continue
        steps.append(step)
    if appended:
        raise CannotPad(f"{next(iter(appended))!r} does not append to its cache")
    steps = needed_steps(steps, [*outputs, *presents.values()])
    read = {*outputs, *(port for step in steps for port in step.node.ports)}
    early = {port: spec for port, spec in left_out.items() if port in read}
    inputs = largest.inputs | early | {LENGTH: _LENGTH_SPEC}
    for past, port in presents.items():
        inputs[Port(past)] = trials[-1].analysis.specs[port.name][0]
    return Schedule(inputs, steps, outputs), list(early)


def _as_append(versions: Sequence[Step], trials: Sequence[Trial], past: str, axis: int) -> Step:
    step = versions[-1]
    readers = [each for each in trials[-1].schedule.steps if Port(past) in each.inputs]
    if not (
        step.operator.name == "concatenate"
        and step.inputs[:-1] == (Port(past),)
        and len(readers) == 1
        and _all_equal([each.checked.inputs[1] for each in versions])
        and all(each.shape[axis] == trial.total for each, trial in zip(versions, trials, strict=True))
    ):
        raise _refusal(step)
    specs = step.results[0], step.checked.inputs[1], _LENGTH_SPEC
    return new_step(step.name, APPEND, (*step.inputs, LENGTH), specs, axis=axis)


def _told_the_length(versions: Sequence[Step], trials: Sequence[Trial]) -> Step:
    """An attention whose keys are padded, with the real length as its `key_lengths`."""
    step = versions[-1]
    place = step.operator.inputs.index(KEY_LENGTHS)
    is_banded = step.attributes.get("is_causal") or step.attributes.get("window") not in (None, (None, None))
    for each, trial in zip(versions, trials, strict=True):
        query, key, _, *masks = (spec.shape if spec else () for spec in each.checked.inputs)
        if not (
            key[-2] == trial.total
            and each.results == step.results
            and each.checked.inputs[place] is None
            and all(mask[-1:] in ((), (1,), (trial.total,)) for mask in masks)
            and each.attributes | {"offset": 0} == step.attributes | {"offset": 0}
            and (not is_banded or each.attributes["offset"] == trial.total - query[-2])
        ):
            raise _refusal(step)
    specs: list[Any] = list(step.checked.inputs)
    inputs = [*step.inputs, *[None] * (len(specs) - len(step.inputs))]
    inputs[place], specs[place] = LENGTH, _LENGTH_SPEC
    return new_step(step.name, step.operator, inputs, specs, **step.attributes)


def _keeps_padding_apart(versions: Sequence[Step], trials: Sequence[Trial], info: DeviceInfo) -> bool:
    step = versions[-1]
    same_attributes = _all_equal([each.attributes for each in versions])
    if step.operator.elementwise:
        return same_attributes
    if step.operator.name in _GATHERS:
        return same_attributes and all(map(_gathers_real_elements, versions, trials))
    # A view is safe if it finds each real element in the same place, whatever the real length.
    views = [_views(each, step, info) for each in versions]
    return all(views) and all(
        _starts_like(view, padded) for each in views for view, padded in zip(each, views[-1], strict=True)
    )


def _gathers_real_elements(step: Step, trial: Trial) -> bool:
    """The host pads indices with zeros. A negative one would count from the end of the padding."""
    table, port = step.checked.inputs[0], step.inputs[1]
    if port.name not in trial.analysis.values:
        return False
    assert table
    indices = trial.analysis.values[port.name][port.index]
    step.operator.evaluate(
        [np.broadcast_to(np.zeros((), table.dtype), table.shape), indices], step.attributes
    )
    return bool(np.all(indices >= 0))


def _views(step: Step, padded: Step, info: DeviceInfo) -> list[Tensor]:
    """The step's results on an input that lies in the padded one. It is empty unless they are views."""
    if len(step.inputs) != 1 or step.operator.inputs[0].fused:
        return []
    p, (real,), (whole,) = PlanBuilder(info), step.checked.inputs, padded.checked.inputs
    assert real and whole and step.operator.plan
    x = p.input(*whole)._replace(shape=real.shape)
    results = as_list(step.operator.plan(p, step.checked.result, x, **step.attributes))
    return results if all(isinstance(y, Tensor) and y.buffer == x.buffer for y in results) else []


def _starts_like(view: Tensor, padded: Tensor) -> bool:
    axes = zip(view.shape, view.strides, padded.shape, padded.strides, strict=False)
    alike = all(n <= most and (n <= 1 or stride == wanted) for n, stride, most, wanted in axes)
    return alike and (view.ndim, view.offset) == (padded.ndim, padded.offset)


def _all_equal(things: Sequence[Any]) -> bool:
    return all(thing is things[0] or thing == things[0] for thing in things)


def _refusal(step: Step) -> CannotPad:
    return CannotPad(f"node {step.name!r} ({step.operator.name}) depends on the cache's length")
