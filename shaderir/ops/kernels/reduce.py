"""Plans one use of reduce.wgsl: how threads share the rows, and the loops that they run."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from shaderir.host.strides import Shape
from shaderir.ops.dtypes import U32, WgslType
from shaderir.ops.expression import Expression, Formula, wgsl_function, wgsl_of
from shaderir.ops.kernels.map import WIDE, loaded_by
from shaderir.ops.kernels.operands import Operands, bindings, merged_within, width_for
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.kernel_source import KernelSource, kernel_source
from shaderir.ops.plan.params import Struct
from shaderir.ops.plan.tensor import Tensor, ceil_div

Kind: TypeAlias = Literal["SUM", "PRODUCT", "MAX", "MIN"]

# The most items of a row for one thread. This bounds its rounding error, and keeps its loops far below
# the 65,535 iterations at which some drivers stop.
_MOST_STEPS = 1024
_CPU_LANES = 8  # A CPU driver runs a workgroup this small as one SIMD register.
_GPU_STEPS = 4  # The fewest items for which a GPU's thread is worth starting.
_GPU_ROWS = 32  # Side by side, where the rows' elements interleave.
_WORK_FOR_A_TERM = 8  # In multiply-adds. Broadcast operands give far more terms than they have bytes.
_KERNEL, _BY_TREE, _BY_SUBGROUPS = (
    Path(__file__).with_name(f"{name}.wgsl") for name in ("reduce", "reduce_by_tree", "reduce_by_subgroups")
)


class Fold(NamedTuple):
    kind: Kind
    term: Expression
    total: Tensor  # Expressions load the result from here. Within one kernel it is a variable instead.


class RowKernel:
    """Computes the folds in order, and then writes `result` to `out` for each element or `per_row`.

    `position` is the tensor whose load stands for an element's place in its row.
    """

    def __init__(
        self,
        p: PlanBuilder,
        shape: Shape,
        axes: Sequence[int],
        folds: Sequence[Fold],
        result: Expression,
        out: Tensor,
        per_row: bool,
        position: Tensor | None,
    ) -> None:
        self._p, self._folds, self._result, self._per_row = p, folds, result, per_row
        self._axes, self._position, self._first_position = axes, position, 0
        own = {position, *(fold.total for fold in folds)}
        loaded = [x for each in (*(fold.term for fold in folds), result) for x in loaded_by(each)]
        self._names = {x: f"in{i}" for i, x in enumerate(dict.fromkeys(x for x in loaded if x not in own))}
        self._arrange([x.broadcast_to(shape) for x in (out, *self._names)])

    def _arrange(self, views: Sequence[Tensor]) -> None:
        """Gives the tensors their fewest axes, first those that tell rows apart, and chooses the teams."""
        self._views, ndim = views, views[0].ndim
        # The tensor with the most elements of its own decides the order of the walk.
        lead = max(range(len(views)), key=lambda i: (i > 0, views[i].extent))
        axes = list(self._axes)
        if self._position is None:
            axes.sort(key=lambda axis: -views[lead].strides[axis])
        self._kept = [axis for axis in range(ndim) if axis not in axes]
        outer, inner = merged_within(views, self._kept, least=2), merged_within(views, axes)
        self._outer_rank = outer[0].ndim
        self._tensors = [
            a.viewed(a.shape + b.shape, a.strides + b.strides) for a, b in zip(outer, inner, strict=True)
        ]
        self._width = width_for(self._tensors[lead], self._tensors)
        self._rows, self.items = outer[0].size, inner[0].size // self._width
        self._along = self._rows < _CPU_LANES or not 0 < outer[lead].strides[-1] < inner[lead].strides[-1]
        self._threads, self._team = self._on_cpu() if self._p.info.is_cpu else self._on_gpu()

    def _on_cpu(self) -> tuple[int, int]:
        if self.items <= 4 * _CPU_LANES or not self._along:
            return 4 * _CPU_LANES, 1
        return _CPU_LANES, _CPU_LANES

    def _on_gpu(self) -> tuple[int, int]:
        threads = self._p.threads
        if self.items <= 2 * _GPU_STEPS:
            return threads, 1
        if not self._along:
            return threads, threads // _GPU_ROWS
        if self.items < 64:
            return threads, 8
        team = 64 if self.items <= 64 * 2 * _GPU_STEPS else threads
        return team, team

    @property
    def segment(self) -> int:
        """The items of a row for one team: few enough to keep the device busy, if that leaves some work."""
        info = self._p.info
        least = _MOST_STEPS if info.is_cpu else _GPU_STEPS
        if self.items <= self._team * min(4 * least, _MOST_STEPS):
            return self.items
        wanted = ceil_div(4 * (info.compute_units or 32), self._row_blocks(self._rows))
        return self._team * min(max(ceil_div(self.items, wanted * self._team), least), _MOST_STEPS)

    def takes_whole_rows(self) -> bool:
        # On a CPU driver a second segment costs less than a second dispatch. Longer sums would round more.
        rounds = any(fold.kind in ("SUM", "PRODUCT") and fold.total.dtype.kind == "f" for fold in self._folds)
        segments = 2 if self._p.info.is_cpu and not rounds else 1
        return segments * self.segment >= self.items and self.binds_a_row()

    def binds_a_row(self) -> bool:
        """Whether bindings can hold the tensors, if need be in pieces of whole rows."""
        if all(map(self._p.fits, self._tensors)):
            return True
        return all(2 * view.permuted(self._axes).extent <= self._p.room(view.dtype) for view in self._views)

    def halves(self) -> Iterator[RowKernel]:
        """The kernel for the first part of each row, and for the rest."""
        row = self._views[0].permuted(self._axes)
        axis = next(axis for axis in self._axes if self._views[0].shape[axis] > 1)
        length = self._views[0].shape[axis]
        for start, stop in (0, length // 2), (length // 2, length):
            half = copy.copy(self)
            half._first_position += start * row.size // length
            half._arrange([view.sliced(axis, start, stop) for view in self._views])
            yield half

    def dispatch(self) -> None:
        self._dispatch_pieces(self._tensors, self._tensors[0], self.items)

    def dispatch_segments(self, partial: Tensor) -> None:
        """Writes each segment's result to `partial`, which has the segments along the rows' first axis."""
        axis, shape = self._axes[0], self._views[0].shape
        segment = self.segment
        self._arrange([partial.sliced(axis, 0, 1).broadcast_to(shape), *self._views[1:]])
        out = self._tensors[0].permuted(range(self._outer_rank))
        written = out.with_axis(-1, partial.shape[axis], partial.strides[axis])
        self._dispatch_pieces(self._tensors, written, segment)

    def _row_blocks(self, rows: int) -> int:
        return ceil_div(rows * self._team, self._threads)

    def _dispatch_pieces(self, tensors: Sequence[Tensor], written: Tensor, segment: int) -> None:
        """`written` is the first of the tensors, or has the segments in place of a row's axes."""
        p, rank = self._p, self._outer_rank
        large = next((x for x in (written, *tensors) if not p.fits(x)), None)
        rows = prod(written.shape[:rank])
        if large and rows > 1:
            axis = max(range(rank), key=lambda axis: (large.shape[axis] - 1) * large.strides[axis])
            length = large.shape[axis]
            for start, stop in (0, length // 2), (length // 2, length):
                target, *parts = (x.sliced(axis, start, stop) for x in (written, *tensors))
                self._dispatch_pieces(parts, target, segment)
            return
        work = rows * self.items * self._width * (len(self._folds) + 1) * _WORK_FOR_A_TERM
        # Where rows lie side by side, a CPU's thread takes four, as its loop costs more than its loads.
        turned = [x.permuted([*range(rank, x.ndim), *range(rank)]) for x in tensors]
        across = p.info.is_cpu and not self._along and _in_vectors_of_rows(turned, written.strides[-1])
        width, together = (WIDE, WIDE) if across else (self._width, 1)
        named = dict(zip(["out", *self._names.values()], turned if across else tensors, strict=True))
        operands = Operands(p, named, width)
        formulas = [Formula(fold.term, width, f"term{i}") for i, fold in enumerate(self._folds)]
        formulas.append(Formula(self._result, width, "result"))
        params = Struct(
            "Params",
            rows=rows // together,
            items=self.items,
            segment=segment,
            segment_stride=written.strides[-1] // together,
            first_position=self._first_position,
            **operands.fields,
            **{name: value for formula in formulas for name, value in formula.fields.items()},
        )
        reads = {name: named[name] for name in self._names.values()}
        grid = self._row_blocks(rows // together), ceil_div(self.items, segment)
        kernel = self._source(operands, formulas, across)
        p.dispatch(kernel, grid, params, reads=reads, writes={"out": written}, work=work)

    def _source(self, operands: Operands, formulas: Sequence[Formula], across: bool) -> KernelSource:
        """`across` is whether a vector holds neighbouring rows. The axes of a row then come first."""
        axes, width = range(len(operands.lengths)), formulas[0].width
        rank = self._outer_rank
        outer, inner = (axes[-rank:], axes[:-rank]) if across else (axes[:rank], axes[rank:])
        info, dtype = self._p.info, self._folds[0].total.dtype if self._folds else U32
        generated = [
            bindings({name: operands.item_type(name) for name in self._names.values()}),
            operands.locator("locate_row", outer),
            operands.locator("locate_item", inner),
            wgsl_function("work(share: Share, seat: Seat)", self._passes(operands, formulas)),
            wgsl_of(formulas),
        ]
        needed = {"subgroupArithmetic", *(["shaderSubgroupExtendedTypes"] if dtype.itemsize > 4 else [])}
        by_subgroups = self._team == self._threads and needed <= info.features
        enables = {name for formula in formulas for name in formula.enables}
        limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        suffix = {"f": "f", "i": "", "u": "lu"}[dtype.kind]
        generated.append(
            f"const LOWEST = {_literal(limits.min, suffix)};\nconst HIGHEST = {_literal(limits.max, suffix)};"
        )
        return kernel_source(
            _KERNEL,
            _BY_SUBGROUPS if by_subgroups else _BY_TREE,
            enables=(*sorted(enables), *(["subgroups"] if by_subgroups else [])),
            generated="\n\n".join(generated),
            THREADS=self._threads,
            TEAM=self._team,
            ALONG=self._along or self._team == 1,
            ONE_SUBGROUP=info.is_cpu and self._threads <= min(info.subgroup_sizes),
            WIDTH=width,
            ACROSS=across,
            Total=WgslType(dtype),
            Totals=WgslType(dtype, width),
            Out=operands.item_type("out"),
        )

    def _passes(self, operands: Operands, formulas: Sequence[Formula]) -> Iterator[str]:
        """The statements of `work`. Folds that do not need each other share a loop."""
        values = {tensor: operands.load(name) for tensor, name in self._names.items()}
        values |= {fold.total: f"total{i}" for i, fold in enumerate(self._folds)}
        if self._position:
            place = "i" if self._width == 1 else "i * WIDTH + vec4u(0, 1, 2, 3)"
            values[self._position] = f"params.first_position + {place}"
        groups: list[dict[int, Fold]] = []
        for number, fold in enumerate(self._folds):
            if not groups or any(other.total in formulas[number].tensors for other in groups[-1].values()):
                groups.append({})
            groups[-1][number] = fold
        for group in groups:
            yield from (f"var total{i} = Totals(neutral({fold.kind}));" for i, fold in group.items())
            yield from _loop(
                [
                    f"total{i} = combine_items({fold.kind}, total{i}, {_called(formulas[i], values)});"
                    for i, fold in group.items()
                ]
            )
            yield from (f"total{i} = finish({fold.kind}, total{i}, seat);" for i, fold in group.items())
        value = _called(formulas[-1], values)
        if self._per_row:
            lane = "" if self._width == 1 else ".x"
            store = f"out[at.out] = Out({value}{lane});"
            yield from ["if share.stores_total {", "    let at = share.row;", f"    {store}", "}"]
        else:
            yield from _loop([f"out[at.out] = Out({value});"])


def _in_vectors_of_rows(turned: Sequence[Tensor], segment_stride: int) -> bool:
    """`turned` is the result and then the operands, with the axes that tell rows apart last."""
    return width_for(turned[0], turned) == WIDE and not segment_stride % WIDE


def _called(formula: Formula, values: Mapping[Tensor, str]) -> str:
    return formula.call([values[tensor] for tensor in formula.tensors])


def _loop(statements: Sequence[str]) -> list[str]:
    body = ["let at = locate_item(share.row, i);", *statements]
    return ["for (var i = share.first; i < share.end; i += TEAM) {", *(f"    {line}" for line in body), "}"]


def _literal(value: float, suffix: str) -> str:
    if suffix == "f":
        return f"{float(value).hex()}f"
    return f"{value}{suffix}" if value >= 0 else f"{value + 1} - 1"  # WGSL has no literal for -2**63.
