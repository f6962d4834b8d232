"""Runs IR on the CPU, with checks. See docs/debugging.md.

A kernel is translated once into closures. They run a batch of whole workgroups in lockstep, with one NumPy
lane for each invocation, and a mask for the lanes that control flow has brought to the current instruction.
"""

import importlib
from typing import TYPE_CHECKING, Any

from shaderir.host.faults import CheckError
from shaderir.interpreter.kernel import InterpretedKernel, Interpreter
from shaderir.interpreter.profile.profiler import Profiler
from shaderir.interpreter.profile.report import Profile

if TYPE_CHECKING:
    from shaderir.pass_checker import PassChecker, ResultChanged

__all__ = [
    "CheckError",
    "InterpretedKernel",
    "Interpreter",
    "PassChecker",
    "Profile",
    "Profiler",
    "ResultChanged",
]


def __getattr__(name: str) -> Any:
    """The pass checker is built on this package, and its public names are here, so it loads on first use."""
    if name in ("PassChecker", "ResultChanged"):
        return getattr(importlib.import_module("shaderir.pass_checker"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
