"""Runs passes and pipelines on a module."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from time import perf_counter
from typing import Any

from shaderir.core.diagnostics import CompileError, note
from shaderir.core.errors import ArgumentError, Error, did_you_mean
from shaderir.core.options import OURS, Step
from shaderir.ir import IRError, Module, verify
from shaderir.ir.nesting import headroom_for
from shaderir.transforms.budget import shared_ceiling
from shaderir.transforms.registry import Pass, describe_failure, find, is_ours

Observer = Callable[[str, Module], None]  # Takes the name of the pass that has just run.

_BOOLEANS = {"true": True, "false": False}
_times: ContextVar[list[tuple[str, float]] | None] = ContextVar("times", default=None)
verify_always = False  # The test suite turns this on, so that every pass it runs is checked.


class PassError(Error):
    """A pass failed, or left the module broken."""


def run(
    module: Module,
    passes: Iterable[Step] | str,
    *,
    verify_each: bool = False,
    after_each: Observer | None = None,
) -> None:
    """Changes the module in place. A step is a name, `"name:option=value"`, or `(name, options)`.

    The module is verified after each of a user's passes, and with `verify_each` after ours too.
    `after_each` is called with each pass's name and the module.
    """
    if not isinstance(module, Module):
        raise ArgumentError(f"passes run on a module from shaderir.parse, not on {type(module).__name__}")
    Runner(module, verify_each, after_each).run([passes] if isinstance(passes, str) else passes)


class Runner:
    """Runs one list of passes after another on a module, whose depth it measures only once."""

    def __init__(self, module: Module, verify_each: bool = False, after_each: Observer | None = None) -> None:
        self.module = module
        self.verify_each = verify_each
        self.after_each = after_each
        # Our passes add a few levels, or nest to `MAX_NESTING` at most. The spare frames cover both.
        self.headroom = headroom_for(module)

    def run(self, steps: Iterable[Step]) -> None:
        with shared_ceiling():
            for found, options in expand(steps):
                is_built_in = is_ours(found)
                with self.headroom if is_built_in else self.headroom.for_users():
                    _apply(found, self.module, options)
                if self.verify_each or verify_always or not is_built_in:
                    _verify_after(found, self.module)
                if not is_built_in:
                    self.headroom = headroom_for(self.module)
                if self.after_each:
                    with self.headroom.for_users():
                        self.after_each(found.name, self.module)


def _apply(found: Pass, module: Module, options: dict[str, Any]) -> None:
    start = perf_counter()
    try:
        returned = found.apply(module, **options)
    except (CompileError, ArgumentError, PassError, MemoryError):
        raise
    except Exception as error:
        span = error.span if isinstance(error, IRError) else None
        place = f"\n{note('while it worked on this', span)}" if span else ""
        raise PassError(f"pass '{found.name}' failed: {describe_failure(error)}{place}") from error
    if isinstance(returned, Module) and returned is not module:
        raise PassError(f"pass '{found.name}' returned a new module; it must change the one it is given")
    if (times := _times.get()) is not None:
        times.append((found.name, perf_counter() - start))


def _verify_after(found: Pass, module: Module) -> None:
    try:
        verify(module)
    except Exception as error:  # A pass may leave any Python object in the IR, which can trip the verifier.
        fault = error if isinstance(error, IRError) else describe_failure(error)
        raise PassError(f"pass '{found.name}' broke the module:\n{fault}") from error


@contextmanager
def timing() -> Iterator[list[tuple[str, float]]]:
    """Gives a list that gains the name and the seconds of each pass that this thread runs."""
    times: list[tuple[str, float]] = []
    token = _times.set(times)
    try:
        yield times
    finally:
        _times.reset(token)


def expand(
    steps: Iterable[Step], within: tuple[str, ...] = (), prefix: str = ""
) -> list[tuple[Pass, dict[str, Any]]]:
    """The passes that the steps stand for. A pipeline hands an option to each of its passes that has it."""
    passes: list[tuple[Pass, dict[str, Any]]] = []
    for step in steps:
        name, given = _split(step)
        if name in within:
            raise ArgumentError(f"the pipeline '{name}' contains itself")
        found = find(prefix + name)
        inner = OURS if is_ours(found) else ""  # Our pipelines keep our passes.
        members = [(found, {})] if isinstance(found, Pass) else expand(found.steps, (*within, name), inner)
        if not given:
            passes += members
            continue
        known = {option for member, _ in members for option in member.options}
        if unknown := sorted(given.keys() - known):
            hint = did_you_mean(unknown[0], known) or f"; its options: {', '.join(sorted(known)) or 'none'}"
            raise ArgumentError(f"'{name}' has no option '{unknown[0]}'{hint}")
        for member, options in members:
            own = {key: _typed(member, key, value) for key, value in given.items() if key in member.options}
            passes.append((member, options | own))
    return passes


def _split(step: Step) -> tuple[str, Mapping[str, Any]]:
    if isinstance(step, tuple | list) and len(step) == 2 and isinstance(step[1], Mapping):
        return str(step[0]), step[1]
    if not isinstance(step, str):
        raise ArgumentError(f"a step is a pass's name, or a name and a dict of options, not {step!r}")
    name, *settings = step.strip().split(":")
    pairs = [setting.partition("=") for setting in settings]
    return name, {key.replace("-", "_"): value if equals else "true" for key, equals, value in pairs}


def _typed(found: Pass, option: str, value: Any) -> Any:
    """Reads text as the type of the option's default."""
    kind = type(found.options[option])
    if not isinstance(value, str) or kind not in (bool, int, float):
        return value
    try:
        return _BOOLEANS[value.lower()] if kind is bool else kind(value)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        raise ArgumentError(
            f"the option '{option}' of '{found.name}' takes {wanted}, not {value!r}"
        ) from None
