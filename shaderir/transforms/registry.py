"""Passes and pipelines by name: the built-in ones of `catalog.py`, the user's, and installed packages'."""

from __future__ import annotations

import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.core.options import OURS, Step
from shaderir.transforms.catalog import BUILT_IN, RESERVED

ENTRY_POINT_GROUP = "shaderir.passes"
_NAME = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")
_F = TypeVar("_F", bound=Callable[..., Any])


class Pass(NamedTuple):
    name: str
    doc: str
    apply: Callable[..., object]  # Takes the module, then the options by keyword.
    options: Mapping[str, Any]  # Each option's default.
    changes_rounding: bool = False


class Pipeline(NamedTuple):
    name: str
    doc: str
    steps: tuple[Step, ...]


_registered: dict[str, Pass | Pipeline] = {}
_ours: dict[str, Pass | Pipeline] = {}


def transform(name: str, *, changes_rounding: bool = False) -> Callable[[_F], _F]:
    """Registers `function(module, *, option=default, ...)`, which changes the module in place.

    A pass that `changes_rounding` of floats is refused where the user asks for exact floats.
    """
    check_name(name)

    def decorate(function: _F) -> _F:
        register(describe(name, function, function, changes_rounding))
        return function

    return decorate


def pipeline(name: str, steps: Sequence[Step], doc: str = "") -> None:
    """Registers a sequence of passes and pipelines under one name."""
    check_name(name)
    register(Pipeline(name, doc, (steps,) if isinstance(steps, str) else tuple(steps)))


def describe(
    name: str, function: Callable[..., Any], apply: Callable[..., None], changes_rounding: bool
) -> Pass:
    """The record of a pass. Each parameter of the user's function that has a default is an option."""
    parameters = inspect.signature(function).parameters.values()
    options = {p.name: p.default for p in parameters if p.default is not p.empty}
    return Pass(name, function.__doc__ or "", apply, options, changes_rounding)


def spell_step(step: Step) -> str:
    if isinstance(step, str):
        return step
    name, options = step
    return ":".join([name, *(f"{option}={value}" for option, value in options.items())])


def check_name(name: object) -> None:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        given = "none" if callable(name) else repr(name)
        raise ArgumentError(f"a pass needs a name in lower case with hyphens, as 'my-pass', and has {given}")


def register(entry: Pass | Pipeline) -> None:
    """A user's entry replaces an earlier one of theirs, so that a notebook cell can be run again."""
    _import_built_in(entry.name)
    if entry.name in BUILT_IN:
        _ours.setdefault(entry.name, entry)  # Ours comes first, as its module has just been imported.
    if not is_ours(entry) and entry.name in RESERVED:
        raise ArgumentError(f"'{entry.name}' is the name of a built-in pass; choose another")
    _registered[entry.name] = entry


def is_built_in(name: str) -> bool:
    """Whether the name, in a user's list of passes, stands for one of ours."""
    if name.startswith(OURS):
        return name.removeprefix(OURS) in BUILT_IN
    return name in BUILT_IN and _registered.get(name) is _ours.get(name)


def is_ours(entry: Pass | Pipeline) -> bool:
    return _ours.get(entry.name) is entry


def find(name: str) -> Pass | Pipeline:
    if name.startswith(OURS) and (plain := name.removeprefix(OURS)) in BUILT_IN:
        _import_built_in(plain)
        return _ours[plain]
    if name not in _registered:
        _import_built_in(name)
    if name not in _registered and name not in (known := available()):
        hint = did_you_mean(name, known) or "; `shaderir passes` lists them"
        raise ArgumentError(f"there is no pass or pipeline '{name}'{hint}")
    return _registered[name]


def available() -> dict[str, Pass | Pipeline]:
    """Every pass and pipeline: ours, those loaded so far, and those that installed packages offer."""
    import logging
    from importlib.metadata import entry_points

    for name in BUILT_IN:
        _import_built_in(name)
    loaded = dict(_registered)
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            entry_point.load()
        except Exception as error:  # One broken package must not hide the others' passes.
            logging.getLogger("shaderir").warning(
                "shaderir: cannot load the passes of '%s': %s", entry_point.value, describe_failure(error)
            )
    _registered.update(loaded)  # Packages load late, yet a user's own pass wins over theirs.
    return dict(sorted(_registered.items()))


def load(path: str | Path) -> None:
    """Runs a Python file, for the passes that it registers. It may import the files beside it."""
    import runpy

    if not Path(path).is_file():
        problem = "it is a folder" if Path(path).is_dir() else "no such file"
        raise ArgumentError(f"cannot load {path}: {problem}")
    # The folder goes last on the import path, and the file runs under a name of its own. Otherwise a user's
    # `select.py` would hide the standard library's module of that name.
    folder = str(Path(path).resolve().parent)
    sys.path.append(folder)
    try:
        runpy.run_path(str(path), run_name=f"shaderir_passes_{Path(path).stem.replace('.', '_')}")
    except Exception as error:
        raise ArgumentError(f"cannot load {path}: {describe_failure(error)}") from error
    finally:
        sys.path.remove(folder)


def describe_failure(error: Exception) -> str:
    """What went wrong in a user's Python, and on which of their lines."""
    import traceback

    ours = (f"{Path(__file__).parent.parent}{os.sep}", os.path.dirname(importlib.__file__), "<")
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)]
    # The first file that is not ours is the user's. Frames in other files belong to libraries that it calls.
    frames = [f for f in frames if f.filename == frames[0].filename]
    place = f" ({frames[-1].filename}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {getattr(error, 'message', error)}{place}"


def _import_built_in(name: str) -> None:
    if name in BUILT_IN and name not in _ours:
        importlib.import_module(f"{__package__}.{BUILT_IN[name]}")
