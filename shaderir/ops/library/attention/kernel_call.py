"""Plans attention.wgsl for tensors of any rank and size."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shaderir.host.strides import Shape
from shaderir.ops.dtypes import F32, in_memory
from shaderir.ops.expression import Expression, Formula, KernelResult, definitions, wgsl_function, wgsl_of
from shaderir.ops.kernels.copy import contiguous_copy
from shaderir.ops.kernels.lanes import ENABLES, STRAIGHT_LINE, quad_lanes_function
from shaderir.ops.kernels.map import WIDE
from shaderir.ops.library.attention.tiles import choose_tile, lanes_for_rows
from shaderir.ops.library.transcendental import DECAY
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.kernel_source import kernel_source
from shaderir.ops.plan.params import Struct
from shaderir.ops.plan.tensor import Tensor, ceil_div, merge_axes

MAX_HEAD_SIZE = 1024  # A row of queries and one of sums must fit the registers of a team of threads.
FAR = 2**29  # Further than any two positions lie apart, and still safe to add up in an i32.
_KERNEL, _ROW, _MERGE, _KEYS, _COMMON = (
    Path(__file__).with_name(f"attention{name}.wgsl") for name in ("", "_row", "_merge", "_keys", "_common")
)
_BY_KEY = ("key", "value", "lengths")  # The other tensors have a row for each query.
_FACTORS = ("query", "key", "value")
_QUERIES = 3  # The axis, in a tensor of (batch, head, group, row, column).

_ALONE = """
struct Seat { @builtin(local_invocation_index) thread: u32 }

fn thread_of(seat: Seat) -> u32 {
    return seat.thread;
}

fn across_team(own: f32) -> f32 {
    return own;
}"""
_IN_TEAMS = """
struct Seat {
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
    @builtin(subgroup_invocation_id) lane: u32,
}

// Threads are numbered by their lanes, so that a team lies in one subgroup however the driver deals them.
// Some drivers run narrower subgroups than their `subgroup_size` says, so the size is worked out.
fn thread_of(seat: Seat) -> u32 {
    return seat.subgroup * (THREADS / seat.subgroups) + seat.lane;
}

fn across_team(own: f32) -> f32 {
    var sum = own;
    for (var reach = 1u; reach < TEAM; reach *= 2) {
        sum += subgroupShuffleXor(sum, reach);
    }
    return sum;
}"""


class DotProduct(KernelResult):
    """A query times a key. The expression around it gives the score that the softmax takes."""

    dtype = F32


class Attention(NamedTuple):
    """Query i stands at the position of key i + `shift`, and sees the keys from `before` it to `after` it.

    With `lengths`, only so many keys of each batch count, and the last query stands at the last of them.
    """

    query: Tensor
    key: Tensor
    value: Tensor
    score: Expression
    lengths: Tensor | None = None
    shift: int = 0
    before: int = FAR
    after: int = FAR
    if_unseeing: float = 0.0  # The result of a row that sees no key.
    if_nan: float = math.nan  # The result of a row whose softmax is NaN.


def plan_attention(p: PlanBuilder, attention: Attention, shape: Shape) -> Tensor:
    """The result, of that shape. The score's tensors broadcast to (..., queries, keys)."""
    out = _result_like(p, attention.query, shape)
    if not out.size:
        return out
    formula = Formula(attention.score, name="modified")
    # One head's keys are never cut, so a view with wide gaps may have to close them.
    key, value = (
        x if p.fits(x) or x.contiguous else contiguous_copy(p, x) for x in (attention.key, attention.value)
    )
    tensors = {"query": attention.query, "key": key, "value": value, "out": out}
    tensors |= {f"in{i}": tensor for i, tensor in enumerate(formula.tensors)}
    shift = attention.shift
    if attention.lengths is not None:
        tensors["lengths"] = attention.lengths.with_axis(-1).with_axis(-1).with_axis(-1)
        shift = -shape[-2]
    for matrices in _with_five_axes(_grouped(tensors)):
        for piece, first_query in _pieces(p, matrices, 0):
            _dispatch(p, attention._replace(shift=shift + first_query), formula, piece)
    return out


def _result_like(p: PlanBuilder, query: Tensor, shape: Shape) -> Tensor:
    """Where the queries' heads lie side by side, so do the result's, which makes joining them a view."""
    if query.ndim > 2 and 0 < query.strides[-3] < query.strides[-2]:
        return p.temporary((*shape[:-3], shape[-2], shape[-3], shape[-1]), query.dtype).swapped(-2, -3)
    return p.temporary(shape, query.dtype)


def _grouped(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Each as (..., head, group, row, column), where a group is the query heads that share a key head."""
    *batch, heads, queries, _ = (1, *tensors["out"].shape)
    shared = max((1, *tensors[name].shape)[-3] for name in ("key", "value"))
    grouped = {}
    for name, x in tensors.items():
        if name in _BY_KEY:
            grouped[name] = x.broadcast_to((*batch, shared, *x.shape[-2:])).with_axis(-3, heads // shared)
        else:
            x = x.broadcast_to((*batch, heads, queries, (1, *x.shape)[-1]))
            split = x.with_axis(-4, shared, x.strides[-3] * (heads // shared))
            grouped[name] = split.sliced(-3, 0, heads // shared)
    return grouped


def _with_five_axes(tensors: Mapping[str, Tensor]) -> Iterator[dict[str, Tensor]]:
    """The axes before the group are merged. Any but the last two that remain are taken apart."""
    merged = merge_axes([x.viewed(x.shape[:-3], x.strides[:-3]) for x in tensors.values()])
    outer = merged[0].shape[:-2]
    for place in np.ndindex(outer):
        matrices = {}
        for (name, x), lead in zip(tensors.items(), merged, strict=True):
            offset = x.offset + sum(i * stride for i, stride in zip(place, lead.strides, strict=False))
            shape, strides = (1, 1, *lead.shape)[-2:], (0, 0, *lead.strides)[-2:]
            matrices[name] = x.viewed(shape + x.shape[-3:], strides + x.strides[-3:])._replace(offset=offset)
        yield matrices


def _pieces(
    p: PlanBuilder, tensors: dict[str, Tensor], first_query: int
) -> Iterator[tuple[dict[str, Tensor], int]]:
    """Halves until bindings hold the tensors and a dispatch is short. A piece comes with its first query."""
    shape = tensors["out"].shape
    large = next((name for name, x in tensors.items() if not p.fits(x)), None)
    work = math.prod(shape[:-1]) * tensors["key"].shape[-2] * (tensors["key"].shape[-1] + shape[-1])
    guide = tensors[large or "out"]
    spans = [(n - 1) * stride for n, stride in zip(guide.shape, guide.strides, strict=True)]
    axis = max(range(_QUERIES + (large not in _BY_KEY)), key=spans.__getitem__)
    if not spans[axis] or not (large or work > p.most_work):
        yield tensors, first_query
        return
    for start, stop in (0, shape[axis] // 2), (shape[axis] // 2, shape[axis]):
        whole = _BY_KEY if axis == _QUERIES else ()
        half = {name: x if name in whole else x.sliced(axis, start, stop) for name, x in tensors.items()}
        yield from _pieces(p, half, first_query + (start if axis == _QUERIES else 0))


def _dispatch(p: PlanBuilder, attention: Attention, formula: Formula, tensors: dict[str, Tensor]) -> None:
    out = tensors["out"]
    batch, heads, group, queries, value_size = out.shape
    keys, key_size = tensors["key"].shape[-2:]
    rows = group * queries
    width = WIDE if all(_lies_in_vectors(tensors[name]) for name in _FACTORS) else 1
    tile = choose_tile(p.info, batch * heads, rows, keys, max(key_size, value_size))
    lanes = lanes_for_rows(p.info, rows, key_size, value_size) if width > 1 else 0
    if tile.PARTS > 1:
        tensors = tensors | {"out": p.temporary((*out.shape[:-1], tile.PARTS * (value_size + 2)), F32)}
    reads = {name: x for name, x in tensors.items() if name != "out"}
    settings: dict[str, Any]
    enables: tuple[str, ...]
    if lanes:
        file, enables, workgroups = _ROW, ENABLES, rows
        settings = {"LANES": lanes, "passes": STRAIGHT_LINE}
        own = [quad_lanes_function(name, in_memory(out.dtype)) for name in _FACTORS]
    else:
        file, enables = _KERNEL, ("subgroups",) * (tile.TEAM > 1)
        workgroups = ceil_div(rows, tile.height) * tile.PARTS
        settings = tile._asdict() | {"WIDE": width > 1}
        own = [(_IN_TEAMS if tile.TEAM > 1 else _ALONE).strip()]
    kernel = kernel_source(
        file,
        _KEYS,
        _COMMON,
        enables=(*formula.enables, *enables),
        generated="\n\n".join([*own, _generated(formula, [name for name in reads if name not in _FACTORS])]),
        **settings,
        KEY_SIZE=key_size,
        VALUE_SIZE=value_size,
        BANDED=min(attention.before, attention.after) < FAR,
        COUNTED="lengths" in tensors,
        Word=in_memory(out.dtype, width),
        Out=in_memory(tensors["out"].dtype),
        **{name.title(): in_memory(x.dtype) for name, x in reads.items() if name not in _FACTORS},
    )
    views = {name: _view(p, x, width if name in _FACTORS else 1) for name, x in tensors.items()}
    band = {name: np.int32(getattr(attention, name)) for name in ("shift", "before", "after")}
    shared = {name: np.float32(getattr(attention, name)) for name in ("if_unseeing", "if_nan")}
    sizes = {"queries": queries, "group": group, "keys": keys}
    params = Struct("Params", **views, **sizes, **band, **shared, **formula.fields)
    grid = workgroups, heads, batch
    work = batch * heads * rows * keys * (key_size + value_size)
    p.dispatch(kernel, grid, params, reads=reads, writes={"out": tensors["out"]}, work=work)
    if tile.PARTS > 1:
        _merge(p, tensors["out"], out, tile.PARTS, shared)


def _merge(p: PlanBuilder, parts: Tensor, out: Tensor, count: int, stand_ins: Mapping[str, Any]) -> None:
    batch, heads, group, queries, value_size = out.shape
    prelude: dict[str, Any] = {"THREADS": 64, "PARTS": count, "VALUE_SIZE": value_size}
    kernel = kernel_source(
        _MERGE, _COMMON, generated=definitions([DECAY], 1), Out=in_memory(out.dtype), **prelude
    )
    params = Struct("Params", parts=_view(p, parts, 1), out=_view(p, out, 1), group=group, **stand_ins)
    p.dispatch(kernel, (group * queries, heads, batch), params, reads={"parts": parts}, writes={"out": out})


def _lies_in_vectors(x: Tensor) -> bool:
    strides = [stride for n, stride in zip(x.shape[:-1], x.strides, strict=False) if n > 1]
    return x.strides[-1] == 1 and not any(n % WIDE for n in (x.shape[-1], x.offset, *strides))


def _view(p: PlanBuilder, x: Tensor, width: int) -> Struct:
    strides = tuple(stride // width for stride in x.strides[:-1])
    step = x.strides[-1] if x.shape[-1] > 1 else 0
    return Struct("View", strides=strides, offset=p.offset(x) // width, step=step)


def _generated(formula: Formula, extras: list[str]) -> str:
    """`extras` names the tensors that are bound after the kernel's own four."""
    bindings = [
        f"@group(0) @binding({number}) var<storage> {name}: array<{name.title()}>;"
        for number, name in enumerate(extras, 4)
    ]
    loaded = [f"{x}[locate(params.{x}, at) + number * params.{x}.step]" for x in extras if x != "lengths"]
    count = "params.keys"
    if "lengths" in extras:
        count = f"clamp(lengths[locate(params.lengths, head)], 0, {FAR})"
    parts = [
        "\n".join(bindings),
        wgsl_function("key_count(head: vec4u) -> i32", [f"return i32({count});"]),
        wgsl_function(
            "score(product: f32, at: vec4u, number: u32) -> f32",
            [f"return {formula.call(loaded, 'product')};"],
        ),
        wgsl_of([formula], also=[DECAY]),
    ]
    return "\n\n".join(filter(None, parts))
