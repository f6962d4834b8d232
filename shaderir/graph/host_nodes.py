"""The operator of nodes that only the host can evaluate, such as a model's arithmetic on shapes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from shaderir.core.errors import ArgumentError
from shaderir.ops.arguments import NumPyArray
from shaderir.ops.definition import Attribute, Input, Operator, register
from shaderir.ops.dtypes import STORABLE


def _callable(value: Any, label: str) -> Any:
    if not callable(value):
        raise ArgumentError(f"{label} must be callable, not {type(value).__name__}")
    return value


def _no_shape_rule(*_: Any, **__: Any) -> NoReturn:
    raise ArgumentError("its shapes follow from the values of its inputs")


def _reference(*arrays: NumPyArray, function: Callable[..., list[NumPyArray]]) -> list[NumPyArray]:
    return function(*arrays)


# `function` takes the arrays as they are, of any dtype, and returns a list of arrays. There is no shape
# rule: `analyse` calls the function, once for each set of lengths, and looks at what it returns.
ON_HOST = register(
    Operator(
        "on_host",
        (Input("inputs", STORABLE, group=None, repeated=True),),
        _no_shape_rule,
        plan=None,
        reference=_reference,
        attributes={"function": Attribute(_callable)},
    )
)
