"""scaled_dot_product_attention."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import Device
from shaderir.host.strides import Shape
from shaderir.ops.arguments import (
    Array,
    Operand,
    broadcast_shape,
    flag,
    integer,
    is_sequence,
    number,
    or_none,
)
from shaderir.ops.definition import Attribute, Input, Operator, Spec, register
from shaderir.ops.dtypes import BOOL, F32, FLOATS, I32, I64, computed_as
from shaderir.ops.expression import Expression, Function, Load, Parameter
from shaderir.ops.library.activations import STABLE_TANH
from shaderir.ops.library.attention.kernel_call import (
    FAR,
    MAX_HEAD_SIZE,
    Attention,
    DotProduct,
    plan_attention,
)
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor
from shaderir.ops.run.eager import call

Window = tuple[int | None, int | None]
FACTORS = tuple(Input(name, FLOATS) for name in ("query", "key", "value"))
KEY_LENGTHS = Input("key_lengths", (I32, I64), group=None, optional=True)


def scaled_dot_product_attention(
    query: Operand,
    key: Operand,
    value: Operand,
    attn_mask: Operand | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    softcap: float | None = None,
    window: Window | None = None,
    offset: int = 0,
    key_lengths: Operand | None = None,
    out: Array | None = None,
    device: Device | None = None,
) -> Any:
    """softmax(scale * query @ key.mT + attn_mask) @ value, in one kernel that never stores the scores.

    The arrays are [..., heads, length, size]. A bool mask is true for the keys that a query sees, and a
    query that sees none gives zeros. With `enable_gqa`, neighbouring query heads share a key head.

    Query i stands at the position of key i + `offset`. With `is_causal` it sees no later key, and with a
    `window` only so many (before, after) it. `key_lengths` says how many keys count in each batch; the
    last query then stands at the last of those. `softcap` makes each score softcap * tanh(score / softcap)
    before the mask is applied.
    """
    return call(
        ATTENTION,
        (query, key, value, attn_mask, key_lengths),
        out,
        device,
        is_causal=is_causal,
        scale=scale,
        enable_gqa=enable_gqa,
        softcap=softcap,
        window=window,
        offset=offset,
    )


def _window(given: Any, label: str) -> Window:
    if not is_sequence(given) or len(given) != 2:
        raise ArgumentError(f"{label} must be a pair (before, after), not {given!r}")
    before, after = (None if n is None else integer(n, label) for n in given)
    if min(before or 0, after or 0) < 0:
        raise ArgumentError(f"{label} is {given!r}, but cannot be negative; None leaves a side open")
    return before, after


def _positive(given: Any, label: str) -> float:
    if not 0 < number(given, label) < math.inf:
        raise ArgumentError(f"{label} must be positive and finite, not {given!r}")
    return float(given)


def _offset(given: Any, label: str) -> int:
    if abs(integer(given, label)) >= FAR // 2:
        raise ArgumentError(f"{label} must lie within ±{FAR // 2:,}")
    return int(given)


def scores_shape(query: Shape, key: Shape, value: Shape, grouped: bool) -> Shape:
    """(..., heads, queries, keys). It refuses shapes that the kernel does not take."""
    shapes = f"query, key and value have shapes {query}, {key} and {value}"
    if min(map(len, (query, key, value))) < 2 or query[-1] != key[-1] or key[-2] != value[-2]:
        raise ArgumentError(f"{shapes}, but must be [..., L, E], [..., S, E] and [..., S, V]")
    shared = broadcast_shape(key[:-2], value[:-2])
    if shared and len(query) > 2 and shared[-1] not in (1, query[-3]) and query[-3] != 1:
        if not shared[-1] or query[-3] % shared[-1]:
            raise ArgumentError(f"{shapes}, so the key heads do not divide the query heads")
        if not grouped:
            raise ArgumentError(f"{shapes}; pass enable_gqa=True to let query heads share a key head")
        shared = (*shared[:-1], 1)
    return *broadcast_shape(query[:-2], shared), query[-2], key[-2]


def _infer(
    query: Spec,
    key: Spec,
    value: Spec,
    mask: Spec | None,
    lengths: Spec | None,
    enable_gqa: bool,
    short_mask: bool,
    **_: Any,
) -> Spec:
    scores = scores_shape(query.shape, key.shape, value.shape, enable_gqa)
    if mask and short_mask and mask.shape:
        scores = (*scores[:-1], min(scores[-1], mask.shape[-1]))
    for name, given, full in ("attn_mask", mask, scores), ("key_lengths", lengths, scores[:-3]):
        if given and broadcast_shape(given.shape, full) != full:
            raise ArgumentError(f"{name} has shape {given.shape}, which does not broadcast to {full}")
    return Spec((*scores[:-1], value.shape[-1]), query.dtype)


def _plan(
    p: PlanBuilder,
    result: Spec,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    lengths: Tensor | None,
    *,
    is_causal: bool,
    scale: float | None,
    softcap: float | None,
    window: Window | None,
    offset: int,
    short_mask: bool,
    enable_gqa: bool,
) -> Tensor:
    if not (0 < query.shape[-1] <= MAX_HEAD_SIZE and value.shape[-1] <= MAX_HEAD_SIZE):
        raise ArgumentError(
            f"heads have sizes {query.shape[-1]} and {value.shape[-1]}, but must have 1 to {MAX_HEAD_SIZE}"
        )
    score: Expression = DotProduct() * (query.shape[-1] ** -0.5 if scale is None else scale)
    if softcap:
        score = STABLE_TANH(score * (1 / softcap)) * softcap
    if mask is not None:
        if short_mask and mask.ndim:
            key, value = (x.sliced(-2, 0, mask.shape[-1]) for x in (key, value))
        hidden = Parameter(-math.inf, F32)
        is_bool = computed_as(mask.dtype) == BOOL
        score = (
            Function("select({0}, {1}, {2})")(hidden, score, Load(mask)) if is_bool else score + Load(mask)
        )
    before, after = (FAR if n is None else min(n, FAR) for n in window or (None, None))
    attention = Attention(query, key, value, score, lengths, offset, before, 0 if is_causal else after)
    return plan_attention(p, attention, result.shape)


def _reference(
    query: Any,
    key: Any,
    value: Any,
    mask: Any,
    lengths: Any,
    *,
    is_causal: bool,
    scale: float | None,
    softcap: float | None,
    window: Window | None,
    offset: Any,
    short_mask: bool,
    enable_gqa: bool,
) -> Any:
    if short_mask and mask is not None and mask.ndim:
        key, value = (x[..., : mask.shape[-1], :] for x in (key, value))
    if enable_gqa and query.ndim > 2:
        key, value = (
            x.repeat(query.shape[-3] // x.shape[-3], -3)
            if x.ndim > 2 and 1 < x.shape[-3] < query.shape[-3]
            else x
            for x in (key, value)
        )
    scores = query @ key.mT * (1 / np.sqrt(query.shape[-1]) if scale is None else scale)
    if softcap:
        scores = softcap * np.tanh(scores / softcap)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    keys, seen = np.arange(key.shape[-2]), np.True_
    if lengths is not None:
        lengths = lengths.reshape(*lengths.shape, 1, 1, 1) if lengths.ndim else lengths
        offset, seen = lengths - query.shape[-2], keys < lengths
    ahead = keys - (np.arange(query.shape[-2])[:, None] + offset)
    before, after = (np.inf if n is None else n for n in window or (None, None))
    scores = np.where(seen & (-ahead <= before) & (ahead <= (0 if is_causal else after)), scores, -np.inf)
    top = scores.max(-1, keepdims=True, initial=-np.inf)
    weights = np.exp(scores - top)
    return np.where(top == -np.inf, 0, weights / weights.sum(-1, keepdims=True) @ value)


ATTENTION = register(
    Operator(
        "scaled_dot_product_attention",
        (*FACTORS, Input("attn_mask", (*FLOATS, BOOL), group=None, optional=True), KEY_LENGTHS),
        _infer,
        _plan,
        _reference,
        {
            "is_causal": Attribute(flag, False),
            "scale": Attribute(or_none(number), None),
            "enable_gqa": Attribute(flag, False),
            "softcap": Attribute(or_none(_positive), None),
            "window": Attribute(or_none(_window), None),
            "offset": Attribute(_offset, 0),
            "short_mask": Attribute(flag, False),  # As in ONNX, keys past the mask's end are hidden.
        },
    )
)
