"""GELU, however its products and sums are arranged: a formula is known by the values that it gives."""

from __future__ import annotations

from typing import Any

import numpy as np

from shaderir.graph.nodes import Port
from shaderir.graph.patterns.matching import Match
from shaderir.graph.steps import Step
from shaderir.ops.dtypes import F16, F32
from shaderir.ops.library.activations import GELU

_FORMS = {"erf": "none", "tanh": "tanh"}
# These are all smooth, so a formula of a few of them that agrees at the samples agrees everywhere.
_OPERATORS = ("add", "subtract", "multiply", "divide", "power", *_FORMS)
_MOST_STEPS = 12
_SAMPLES = np.concatenate([np.arange(-3.75, 4, 0.5), [-100, 100]])
_EXPECTED = {
    form: GELU.evaluate([_SAMPLES.astype(F32)], {"approximate": form})[0] for form in _FORMS.values()
}
_TOLERANCES = {F32: 1e-6, F16: 1e-3}  # For the rounding of the formula's constants.


def match_gelu(match: Match, root: Step) -> Step | None:
    steps, form = [root], None
    unknown = _variables(match, root)
    while unknown and (len(unknown) > 1 or not form):
        latest = max(unknown, key=match.place)
        step = match.take(latest, *_OPERATORS)
        if not step or len(steps) == _MOST_STEPS:
            return None
        steps.append(step)
        form = _FORMS.get(step.operator.name, form)
        unknown = unknown - {latest} | _variables(match, step)
    if not (form and unknown):
        return None
    (x,) = unknown
    found, expected = _evaluated(match, steps[::-1], x), _EXPECTED[form]
    if not np.all(np.abs(found - expected) <= _TOLERANCES[match.spec(x).dtype] * np.abs(_SAMPLES)):
        return None
    return match.finish(GELU, x, approximate=form)


def _variables(match: Match, step: Step) -> set[Port]:
    return {port for port in step.node.ports if match.number(port) is None}


def _evaluated(match: Match, steps: list[Step], x: Port) -> Any:
    values = {x: _SAMPLES}
    with np.errstate(all="ignore"):
        for step in steps:
            inputs = [
                values[each] if each in values else np.array(match.number(each)) for each in step.inputs
            ]
            assert step.operator.reference
            values[Port(step.name)] = step.operator.reference(*inputs, **step.attributes)
    return values[Port(steps[-1].name)]
