"""Runs a module on the interpreter before and after each pass, to find one that changes its results."""

from shaderir.pass_checker.checker import PassChecker, ResultChanged

__all__ = ["PassChecker", "ResultChanged"]
