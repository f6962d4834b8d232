"""The one evaluator, behind const-expressions, constant folding and the interpreter.

Data is as `core.constants` describes it, and any array may have a leading axis of lanes. `strict` gives the
meaning of const- and override-expressions, with the spec's errors; without it, nothing fails.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from shaderir.core.builtins.checks import EvaluationError, refuse
from shaderir.core.builtins.numerics import Numbers
from shaderir.core.builtins.signatures import Overload, Run, Template
from shaderir.core.builtins.table import TABLE
from shaderir.core.constants import Data
from shaderir.core.operators import Op
from shaderir.core.types import (
    ABSTRACT_INT,
    U32,
    Scalar,
    Type,
    element_type,
    scalar_of,
    shape_of,
    with_scalar,
)

_MAY_OVERFLOW = frozenset([Op.ADD, Op.SUB, Op.MUL, "dot"])


@lru_cache(maxsize=4096)
def implementation(name: Op | str, overload: Overload) -> Run:
    """The run-time meaning as a bare function of arrays, for a caller that has silenced NumPy's warnings."""
    forms = (form for form in TABLE[name].forms if overload in form.propose(overload.parameters, ()))
    run = next((form.run for form in forms), None)
    if run is None:
        raise EvaluationError(f"'{name}' has a value only when the shader runs")
    depths = [len(shape_of(parameter)) for parameter in overload.parameters]
    if all(depths) or not any(depths):
        return run
    indices = [(...,) if depth else (..., *[None] * max(depths)) for depth in depths]
    return lambda *arguments: run(
        *[np.asarray(a)[index] for a, index in zip(arguments, indices, strict=True)]
    )


def has_constant_checks(name: Op | str) -> bool:
    return TABLE[name].check is not None


def check_constant_arguments(
    name: Op | str, overload: Overload, arguments: Sequence[Data], template: Template = ()
) -> None:
    """Raises the errors that need only some arguments to be known, as in `x / 0`. The others are None."""
    if check := TABLE[name].check:
        with np.errstate(all="ignore"):
            check(overload, template, *arguments)


def evaluate(name: Op | str, overload: Overload, arguments: Sequence[Data], *, strict: bool) -> Data:
    """The arguments have the overload's parameter types."""
    run = implementation(name, overload)
    if strict:
        result = _evaluate_strictly(name, overload, run, arguments)
    else:
        with np.errstate(all="ignore"):
            result = run(*arguments)
    return tuple(map(np.asarray, result)) if isinstance(result, tuple) else np.asarray(result)


def _evaluate_strictly(name: Op | str, overload: Overload, run: Run, arguments: Sequence[Any]) -> Any:
    check_constant_arguments(name, overload, arguments)
    domain, scalar = TABLE[name].domain, scalar_of(overload.result)
    if domain and (allowed := domain(*arguments)):
        argument = "first argument" if len(arguments) > 1 else "argument"
        raise EvaluationError(f"{_spell(name, arguments)} has no value: the {argument} must be {allowed}")
    if scalar is ABSTRACT_INT and name in _MAY_OVERFLOW:
        try:
            return np.array(np.asarray(run(*[a.astype(object)[None] for a in arguments]))[0], np.int64)
        except OverflowError:
            raise EvaluationError(f"{_spell(name, arguments)} overflows {scalar}") from None
    if scalar is None or not scalar.is_float:
        with np.errstate(all="ignore"):
            return run(*arguments)
    try:
        with np.errstate(all="raise", under="ignore"):  # An intermediate result counts too.
            result = run(*arguments)
        if np.isfinite(result).all():
            return result
    except FloatingPointError:
        pass
    raise EvaluationError(f"{_spell(name, arguments)} cannot be represented as {scalar}")


def _spell(name: Op | str, arguments: Sequence[Numbers]) -> str:
    texts = [_spell_value(argument) for argument in arguments]
    if isinstance(name, str):
        return f"{name}({', '.join(texts)})"
    return f" {name.symbol} ".join(texts) if len(texts) == 2 else name.symbol + texts[0]


def _spell_value(value: Numbers) -> str:
    return f"({', '.join(map(_spell_value, value))})" if value.ndim else str(value[()])


def convert(data: Data, source: Type, target: Type, *, strict: bool) -> Data:
    """The conversion `target(value)` between types of one shape, which automatic conversions also are."""
    if source is target or data is None:
        return data
    if isinstance(data, tuple):
        return tuple(
            convert(part, element_type(source, i), element_type(target, i), strict=strict)
            for i, part in enumerate(data)
        )
    scalar = scalar_of(target)
    assert scalar is not None
    if strict:
        _check_range(data, scalar_of(source), scalar)
    with np.errstate(all="ignore"):
        if scalar.is_integer and data.dtype.kind == "f":
            low, high = float_to_int_range(data.dtype, scalar.dtype)
            data = np.where(np.isnan(data), 0, np.clip(data.astype(np.float64), float(low), float(high)))
        return np.asarray(data).astype(scalar.dtype)


def _check_range(data: Numbers, source: Scalar | None, target: Scalar) -> None:
    message = f"{{}} cannot be represented as {target}"
    if target.is_float and target.bits < 64:
        refuse(np.abs(data.astype(np.float64)) > float(target.max), message, data)
    elif target.is_integer and source is ABSTRACT_INT:
        refuse((data < target.min) | (data > target.max), message, data)


@lru_cache
def float_to_int_range(source: np.dtype[Any], target: np.dtype[Any]) -> tuple[int, int]:
    """The least and greatest integers that both dtypes hold exactly. Conversion clamps to these."""
    floats, integers = np.finfo(source), np.iinfo(target)
    inexact = max(integers.max.bit_length() - floats.nmant - 1, 0)
    return max(integers.min, int(floats.min)), min(integers.max >> inexact << inexact, int(floats.max))


def bitcast(data: Data, source: Type, target: Type, *, strict: bool) -> Data:
    """Between numeric scalars and vectors of one size. An abstract-int counts as a u32."""
    if scalar_of(source) is ABSTRACT_INT:
        data = convert(data, source, with_scalar(source, U32), strict=strict)
    scalar, bits = scalar_of(target), np.array(data, order="C")
    assert scalar is not None
    lanes = bits.shape[: bits.ndim - len(shape_of(source))]
    result = bits.reshape(-1).view(scalar.dtype).reshape(lanes + shape_of(target))
    if strict and scalar.is_float:
        refuse(
            ~np.isfinite(result), f"the bitcast gives {{}}, which cannot be represented as {scalar}", result
        )
    return result
