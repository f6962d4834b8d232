"""Runs IR on the CPU, with checks. See docs/debugging.md.

A kernel is translated once into closures. They run a batch of whole workgroups in lockstep, with one NumPy
lane for each invocation, and a mask for the lanes that control flow has brought to the current instruction.
"""

from shaderir.interpreter.faults import CheckError
from shaderir.interpreter.kernel import InterpretedKernel, Interpreter
from shaderir.interpreter.pass_checker import PassChecker, ResultChanged

__all__ = ["CheckError", "InterpretedKernel", "Interpreter", "PassChecker", "ResultChanged"]
