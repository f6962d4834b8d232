"""The table of operators and builtin functions, overload resolution, and the evaluator."""

from shaderir.core.builtins.checks import EvaluationError
from shaderir.core.builtins.entry import Effect, Entry, Uniformity
from shaderir.core.builtins.evaluator import (
    bitcast,
    check_constant_arguments,
    convert,
    evaluate,
    float_to_int_range,
    has_constant_checks,
    implementation,
)
from shaderir.core.builtins.ranks import common_type, concretize, conversion_rank, is_abstract
from shaderir.core.builtins.resolution import NoOverload, resolve
from shaderir.core.builtins.signatures import Overload
from shaderir.core.builtins.table import lookup, names

__all__ = [
    "Effect",
    "Entry",
    "EvaluationError",
    "NoOverload",
    "Overload",
    "Uniformity",
    "bitcast",
    "check_constant_arguments",
    "common_type",
    "concretize",
    "conversion_rank",
    "convert",
    "evaluate",
    "float_to_int_range",
    "has_constant_checks",
    "implementation",
    "is_abstract",
    "lookup",
    "names",
    "resolve",
]
