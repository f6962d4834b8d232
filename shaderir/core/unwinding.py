"""Recursion that uses no Python stack, for chains such as a sum of thousands of terms."""

from collections.abc import Callable, Generator
from types import GeneratorType
from typing import Any, TypeAlias, TypeVar

Node = TypeVar("Node")
Result = TypeVar("Result")

# A rule that would call itself on a child writes `result = yield child` instead.
Steps: TypeAlias = Generator[Node, Result, Result]


def unwind(begun: Result | Steps[Node, Result], rule: Callable[[Node], Any]) -> Result:
    """Finishes what `rule` gave for a root. For each node, `rule` gives its result or the steps to it."""
    found: Any = begun
    waiting: list[Steps[Node, Result]] = []
    try:
        while True:
            if type(found) is GeneratorType:
                waiting.append(found)
                found = None
            elif not waiting:
                result: Result = found
                return result
            try:
                child = waiting[-1].send(found)
            except StopIteration as finished:
                waiting.pop()
                found = finished.value
            else:
                found = rule(child)
    finally:
        while waiting:  # After an error, their `finally` clauses run innermost first, as in recursion.
            waiting.pop().close()
