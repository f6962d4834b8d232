"""Checks a use of an operator. Uses that are alike, as in the layers of a model, are checked once."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np

from shaderir.core.bounded_cache import BoundedCache
from shaderir.ops.arguments import Number
from shaderir.ops.definition import Operator, Result, Spec, as_list, check_describable

_KEPT_USES = 1024
_THEIR_OWN_KEYS = frozenset({int, str, type(None), Spec, Operator, type})


class Checked(NamedTuple):
    """A node's inputs, attributes and result, as its operator's rules take them. Nodes may share one."""

    inputs: list[Spec | None]
    attributes: dict[str, Any]
    result: Result


_known: BoundedCache[Hashable, Checked] = BoundedCache(_KEPT_USES)


def checked_use(
    operator: Operator, inputs: Sequence[Spec | Number | None], attributes: Mapping[str, Any]
) -> Checked:
    """Uses of a built-in operator that are alike get the same object, by which the scheduler knows them."""
    if not operator.built_in:  # A user's rules may depend on more than their arguments.
        return _check(operator, inputs, attributes)
    key = operator, _key(inputs), _key(attributes)
    return _known.get_or_make(key, lambda: _check(operator, inputs, attributes))


def _check(operator: Operator, inputs: Sequence[Spec | Number | None], given: Mapping[str, Any]) -> Checked:
    specs, attributes = operator.checked_inputs(inputs), operator.checked_attributes(given)
    result = operator.result(specs, attributes)
    for spec in as_list(result):
        check_describable(spec, "its result")
    return Checked(specs, attributes, result)


def _key(value: Any) -> Any:
    """Equal only for values that no rule can tell apart. `==` would take 1 for True, and 0.0 for -0.0."""
    kind = type(value)
    if kind in _THEIR_OWN_KEYS:
        return value
    if isinstance(value, list | tuple):
        return kind, *map(_key, value)
    if kind is dict:
        return kind, *value, *map(_key, value.values())
    if kind is float or kind is bool:
        return kind, repr(value)
    if isinstance(value, np.dtype):
        return kind, value
    if is_dataclass(kind):
        return kind, *(_key(getattr(value, field.name)) for field in fields(kind))
    return object()  # Nothing is known of it, so it is like no other.
