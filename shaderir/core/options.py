"""The options of one compilation, shared by `compile`, `Device.kernel` and `Interpreter.kernel`."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.core.target import DEFAULT_TARGET

# A pass to run: "name", "name:option=value:other=value", or a name with its options.
Step: TypeAlias = str | tuple[str, Mapping[str, Any]]
OURS = "shaderir/"  # Before a name, it asks for the built-in pass even where a user's hides it.


class CompileOptions(NamedTuple):
    """All that decides a compiled shader besides its source, so its `repr` is part of the cache's key.

    A field added here is at once a keyword argument of all three functions.
    """

    entry_point: str | None = None
    overrides: Mapping[str, float] | None = None
    path: str = "<source>"
    passes: tuple[Step, ...] = ()
    bounds_checks: bool = True
    target: str = DEFAULT_TARGET
    debug: bool = False
    zero_workgroup_memory: bool = True
    integer_guards: bool = True
    exact_floats: bool = False
    ieee_floats: bool = False  # The part of `exact_floats` that still lets a driver fuse and regroup.
    # A device fills in these two: its share of `OPTIONAL_FEATURES`, and the passes that its driver needs.
    device_features: tuple[str, ...] | None = None
    workarounds: tuple[str, ...] = ()


def compile_options(
    entry_point: str | None,
    overrides: Mapping[str, float] | None,
    path: object,
    passes: object,
    **others: Any,
) -> CompileOptions:
    """Checks a caller's arguments, and copies those that the caller could change later."""
    for name in others:
        if name not in CompileOptions._fields:
            hint = did_you_mean(name, CompileOptions._fields)
            raise ArgumentError(f"there is no compile option '{name}'{hint}")
    if overrides is not None and isinstance(overrides, Mapping):
        overrides = dict(overrides)
    return CompileOptions(entry_point, overrides, str(path), _steps_of(passes), **others)


def _steps_of(passes: Any) -> tuple[Step, ...]:
    is_sequence = hasattr(passes, "__iter__") and not isinstance(passes, str)
    steps = tuple(passes) if is_sequence else (passes,)
    for step in steps:
        match step:
            case str() | (str(), Mapping()):
                continue
        raise ArgumentError(f"a pass is given by its name, or as (name, options), not as {step!r}")
    return steps
