"""Finds operators that a graph spells out in simpler ones, as exporters do, and puts one step in their place.

Patterns are matched for each set of lengths, so they can check real shapes and the values of numbers.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping

from shaderir.graph.inference import Analysis
from shaderir.graph.patterns.attention import match_attention
from shaderir.graph.patterns.gelu import match_gelu
from shaderir.graph.patterns.matching import Match, Values
from shaderir.graph.patterns.norms import match_norm
from shaderir.graph.steps import Schedule, Step, needed_steps

# By the operator of a pattern's last step.
_PATTERNS: dict[str, tuple[Callable[[Match, Step], Step | None], ...]] = {
    "matmul": (match_attention,),
    "multiply": (match_gelu, match_norm),
    "divide": (match_gelu, match_norm),
}


def with_patterns_fused(schedule: Schedule, analysis: Analysis) -> Schedule:
    values = Values(schedule.steps, analysis)
    readers: dict[str, set[str | None]] = defaultdict(set)  # None stands for an output.
    for step in schedule.steps:
        for port in step.node.ports:
            readers[port.name].add(step.name)
    for port in schedule.outputs:
        readers[port.name].add(None)

    steps: list[Step] = []
    for step in schedule.steps:
        replacement = [step]
        for pattern in _PATTERNS.get(step.operator.name, ()) if step.operator.built_in else ():
            match = Match(values, step)
            last = pattern(match, step)
            if last and last.results == step.results and _is_closed(match, last, readers):
                replacement = [*match.added, last]
                values.steps |= {each.name: each for each in replacement}
                break
        steps += replacement
    return schedule._replace(steps=needed_steps(steps, schedule.outputs))


def _is_closed(match: Match, last: Step, readers: Mapping[str, set[str | None]]) -> bool:
    """Whether nothing else needs the pattern's inner values, which would then be computed twice."""
    still_read = {port.name for step in (*match.added, last) for port in step.node.ports}
    own = {last.name, *match.inner}
    return still_read.isdisjoint(match.inner) and all(readers[name] <= own for name in match.inner)
