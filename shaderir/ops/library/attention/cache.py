"""Appends to a cache in place. Only a decoder makes this step, for it overwrites its input."""

from __future__ import annotations

from math import prod
from pathlib import Path

from shaderir.ops.arguments import integer
from shaderir.ops.definition import Attribute, Input, Operator, Spec
from shaderir.ops.dtypes import I32, STORABLE, in_memory
from shaderir.ops.kernels.copy import reshaped
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.kernel_source import kernel_source
from shaderir.ops.plan.params import Struct
from shaderir.ops.plan.tensor import Tensor, ceil_div

_KERNEL = Path(__file__).with_name("cache.wgsl")


def _plan(p: PlanBuilder, result: Spec, cache: Tensor, entries: Tensor, length: Tensor, axis: int) -> Tensor:
    """The entries become the last of the cache's first `length` along the axis. The cache is contiguous."""

    def with_four_axes(x: Tensor) -> Tensor:
        before = (1, 1, *x.shape[:axis])
        return reshaped(p, x, (prod(before[:-1]), before[-1], x.shape[axis], prod(x.shape[axis + 1 :])))

    source, target = with_four_axes(entries), with_four_axes(cache)
    params = Struct(
        "Params",
        shape=source.shape,
        entries=source.strides,
        cache=target.strides,
        entries_offset=p.offset(source),
        cache_offset=p.offset(target),
        count=entries.shape[axis],
        position_stride=cache.strides[axis],
    )
    kernel = kernel_source(_KERNEL, THREADS=p.threads, T=in_memory(cache.dtype))
    reads = {"entries": source, "length": length}
    p.dispatch(kernel, ceil_div(source.size, p.threads), params, reads=reads, writes={"cache": target})
    return cache


APPEND = Operator(
    "append",
    (Input("cache", STORABLE), Input("entries", STORABLE), Input("length", (I32,), group=None)),
    lambda cache, entries, length, axis: cache,
    _plan,
    None,
    {"axis": Attribute(integer)},
)
