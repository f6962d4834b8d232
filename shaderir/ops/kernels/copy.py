"""Plans copies between strided tensors of any rank and size, and the reshapes that need one."""

from __future__ import annotations

from pathlib import Path

from shaderir.host.strides import Shape, c_strides
from shaderir.ops.dtypes import U32, in_memory
from shaderir.ops.expression import Load
from shaderir.ops.kernels.lanes import simd_lanes
from shaderir.ops.kernels.map import AXES, WIDE, in_vectors, pieces, placement, plan_map, sizes
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.kernel_source import kernel_source
from shaderir.ops.plan.params import Struct
from shaderir.ops.plan.tensor import Tensor, ceil_div, merge_axes

_TILE = 32
_BANK_BYTES = 4
_MOST_SLICES, _LEAST_SLICE = 64, 2**15  # A slice of fewer elements does not repay its dispatch.
_PERMUTE = Path(__file__).with_name("permute.wgsl")
_TRANSPOSE = Path(__file__).with_name("transpose.wgsl")


def plan_copy(p: PlanBuilder, source: Tensor, out: Tensor) -> None:
    """Copies `source` to `out`, which has its dtype and any strides, and to whose shape it broadcasts."""
    if not out.size:
        return
    # Following the result's order in memory keeps the writes together.
    order = sorted(range(out.ndim), key=lambda axis: -out.strides[axis])
    for piece in pieces(p, merge_axes([out.permuted(order), source.broadcast_to(out.shape).permuted(order)])):
        target, origin = _in_words(merge_axes(piece))
        if _goes_in_slices(p, origin, target):
            for index in range(target.shape[0]):
                plan_copy(p, origin.sliced(0, index, index + 1), target.sliced(0, index, index + 1))
        elif target.ndim > AXES:
            _permute(p, origin, target)
        elif not p.info.is_cpu and 1 in origin.strides[:-1] and origin.strides[-1] > 1:
            _transpose(p, origin, target)
        else:
            plan_map(p, Load(origin), [origin], target)


def _goes_in_slices(p: PlanBuilder, source: Tensor, out: Tensor) -> bool:
    """Whether it is a few large tensors that the map kernel takes, as a batch of images is.

    On lavapipe that kernel is up to three times as fast as permute.wgsl, unless the latter moves vectors.
    """
    if out.ndim != AXES + 1 or not 0 < simd_lanes(p.info) <= out.shape[-1]:
        return False
    is_few_and_large = out.shape[0] <= _MOST_SLICES and out.size >= _LEAST_SLICE * out.shape[0]
    return is_few_and_large and not (in_vectors(source) and in_vectors(out))


def contiguous_copy(p: PlanBuilder, tensor: Tensor) -> Tensor:
    copy = p.temporary(tensor.shape, tensor.dtype)
    plan_copy(p, tensor, copy)
    return copy


def reshaped(p: PlanBuilder, tensor: Tensor, shape: Shape) -> Tensor:
    """A view where the strides allow one, and else a copy. Either is as constant as the tensor."""
    if view := tensor.reshaped(shape):
        return view
    return contiguous_copy(p, tensor).viewed(shape, c_strides(shape, 1))._replace(constant=tensor.constant)


def _in_words(tensors: list[Tensor]) -> list[Tensor]:
    """Large tensors of bytes or halves as u32 where their rows allow it, so that a load moves several."""
    count = U32.itemsize // tensors[0].dtype.itemsize
    if count < 2 or not all(map(in_vectors, tensors)):
        return tensors

    def words(x: Tensor) -> Tensor:
        view = x.viewed((*x.shape[:-1], x.shape[-1] // count), (*(n // count for n in x.strides[:-1]), 1))
        return view._replace(offset=x.offset // count, dtype=U32)

    return merge_axes([words(x) for x in tensors])


def _permute(p: PlanBuilder, source: Tensor, out: Tensor) -> None:
    width = WIDE if in_vectors(source) and in_vectors(out) else 1
    count, *lengths = sizes(out, width, out.ndim)
    offsets, *strides = zip(*(placement(p, x, width, x.ndim) for x in (source, out)), strict=True)
    axes = [Struct("Axis", size=n, strides=pair) for n, pair in zip(lengths, strides, strict=True)]
    params = Struct("Params", count=count, offsets=offsets, axes=axes[::-1])
    kernel = kernel_source(_PERMUTE, RANK=out.ndim, THREADS=p.threads, Item=in_memory(out.dtype, width))
    p.dispatch(kernel, ceil_div(count, p.threads), params, reads={"source": source}, writes={"out": out})


def _transpose(p: PlanBuilder, source: Tensor, out: Tensor) -> None:
    if source.strides[-2] != 1:
        source, out = source.swapped(0, 1), out.swapped(0, 1)
    _, matrices, rows, columns = sizes(out, 1)
    if min(rows, columns) < _TILE // 2:  # Most of each tile would be empty.
        plan_map(p, Load(source), [source], out)
        return
    padding = ceil_div(_BANK_BYTES, out.dtype.itemsize)
    kernel = kernel_source(
        _TRANSPOSE, T=in_memory(out.dtype), TILE=_TILE, ROWS=p.threads // _TILE, PADDING=padding
    )
    params = Struct("Params", sizes=sizes(out, 1), source=placement(p, source, 1), out=placement(p, out, 1))
    workgroups = ceil_div(columns, _TILE), ceil_div(rows, _TILE), matrices
    p.dispatch(kernel, workgroups, params, reads={"source": source}, writes={"out": out})
