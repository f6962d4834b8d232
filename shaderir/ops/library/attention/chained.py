"""Attention whose scores pass through other elementwise operators. Only patterns in graphs make it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shaderir.ops.arguments import flag
from shaderir.ops.definition import Attribute, Input, Operator, Spec
from shaderir.ops.dtypes import STORABLE
from shaderir.ops.expression import Expression
from shaderir.ops.library.attention.kernel_call import Attention, DotProduct, plan_attention
from shaderir.ops.library.attention.operators import FACTORS, KEY_LENGTHS, scores_shape
from shaderir.ops.pending import Pending, expression_of, plan_operator
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor

MAX_OPERANDS = 3  # With the kernel's own five, these are the eight bindings that all devices in use have.


class Slot(NamedTuple):
    """Stands for one of the attention's operands, by its place among them."""

    place: int


SCORES = Slot(-1)  # Stands for the scores so far.


@dataclass(frozen=True)
class Link:
    """An elementwise operator on slots and numbers. Links that compute the same at any shape are equal."""

    operator: Operator
    inputs: tuple[Any, ...]
    attributes: Mapping[str, Any]
    specs: Sequence[Spec | None] = field(compare=False)
    result: Spec = field(compare=False)


def _infer(query: Spec, key: Spec, value: Spec, *_: Spec | None, **__: Any) -> Spec:
    *rows, _keys = scores_shape(query.shape, key.shape, value.shape, grouped=True)
    return Spec((*rows, value.shape[-1]), query.dtype)


def _plan(
    p: PlanBuilder,
    result: Spec,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    lengths: Tensor | None,
    *operands: Tensor,
    scale: float,
    chain: Sequence[Link],
    zeroes_nan: bool,
) -> Tensor:
    score: Expression = DotProduct().scaled(scale)
    dtype = query.dtype
    for link in chain:
        slots = *operands, Pending(link.result.shape, dtype, score)
        inputs: list[Any] = [slots[x.place] if isinstance(x, Slot) else x for x in link.inputs]
        (scores,) = plan_operator(p, link.operator, inputs, link.specs, link.attributes, link.result)
        score, dtype = expression_of(p, scores, scores.shape), scores.dtype
    undefined = 0.0 if zeroes_nan else math.nan
    attention = Attention(query, key, value, score, lengths, if_unseeing=undefined, if_nan=undefined)
    return plan_attention(p, attention, result.shape)


_UNCHECKED = Attribute(lambda given, _: given)
CHAINED_ATTENTION = Operator(
    "attention",
    (*FACTORS, KEY_LENGTHS, Input("operands", STORABLE, group=None, repeated=True)),
    _infer,
    _plan,
    None,
    {"scale": _UNCHECKED, "chain": _UNCHECKED, "zeroes_nan": Attribute(flag)},
)
