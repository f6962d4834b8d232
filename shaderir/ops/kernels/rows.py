"""Work on rows, written as expressions: reductions, norms and softmax are each a few lines over this.

A row is the elements that differ only along some axes. One kernel makes all the passes over a row where it
can. Rows that are too long for that, or too few to fill the device, are folded in segments.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import prod

from shaderir.host.strides import Shape, c_strides
from shaderir.ops.dtypes import U32
from shaderir.ops.expression import Expression, KernelResult, Load, nodes_of, substituted
from shaderir.ops.kernels.fused import write_expression
from shaderir.ops.kernels.map import loaded_by
from shaderir.ops.kernels.reduce import Fold, Kind, RowKernel
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor, ceil_div


class Rows:
    """The rows, along `axes`, of expressions that have the given shape, which is not empty."""

    def __init__(self, p: PlanBuilder, shape: Shape, axes: Sequence[int]) -> None:
        if not axes:  # Each element is a row of its own.
            shape, axes = (1, *shape), (0,)
        self.shape, self.axes = shape, tuple(axes)
        self.length = prod(shape[axis] for axis in axes)
        self.totals_shape = tuple(1 if axis in axes else n for axis, n in enumerate(shape))
        self._p = p
        self._folds: list[Fold] = []
        self._position: Tensor | None = None

    def fold(self, kind: Kind, term: Expression) -> Expression:
        """The sum, product or extreme of `term` over each row. Later terms may use it.

        All folds have one dtype, of 32 or 64 bits. MAX and MIN of floats ignore NaN and may end at the
        largest finite number in place of an infinity.
        """
        self._folds.append(Fold(kind, term, self._p.temporary(self.totals_shape, term.dtype)))
        return Load(self._folds[-1].total)

    def position(self) -> Expression:
        """Each element's place in its row, for a fold's term."""
        self._position = self._position or self._p.temporary((), U32)
        return Load(self._position)

    def for_each_element(self, result: Expression) -> Expression:
        """The result's shape is that of the rows, in which some of its axes may be split."""
        return _RowsResult(self, result, per_row=False)

    def for_each_row(self, result: Expression) -> Expression:
        """The result's shape may have the rows' axes with length 1, or lack them."""
        return _RowsResult(self, result, per_row=True)

    def write(self, p: PlanBuilder, result: Expression, out: Tensor, per_row: bool) -> None:
        folds = self._needed_for(result)
        whole = RowKernel(p, self.shape, self.axes, folds, result, out, per_row, self._position)
        if whole.takes_whole_rows():
            whole.dispatch()
            return
        for fold in folds:
            partial = self._in_segments(p, fold)
            shorter = Rows(p, partial.shape, self.axes)
            shorter._folds.append(fold._replace(term=Load(partial)))
            if per_row and fold is folds[-1]:
                shorter.write(p, result, out, per_row)
                return
            shorter.write(p, Load(fold.total), fold.total, per_row=True)
        write_expression(p, result, out)

    def _needed_for(self, result: Expression) -> list[Fold]:
        needed: list[Fold] = []
        loaded = set(loaded_by(result))
        for fold in reversed(self._folds):
            if fold.total in loaded:
                needed.insert(0, fold)
                loaded.update(loaded_by(fold.term))
        return needed

    def _in_segments(self, p: PlanBuilder, fold: Fold) -> Tensor:
        """The fold of each segment of each row. The segments lie along the first of the rows' axes."""
        whole = RowKernel(
            p, self.shape, self.axes, [fold], Load(fold.total), fold.total, True, self._position
        )
        stretches = list(_stretches(whole))
        counts = [ceil_div(stretch.items, stretch.segment) for stretch in stretches]
        axis, done = self.axes[0], 0
        partial = p.temporary(
            (*self.totals_shape[:axis], sum(counts), *self.totals_shape[axis + 1 :]), fold.total.dtype
        )
        if not p.fits(
            partial
        ):  # Each row's segments become neighbours, so that the next round can bind them.
            last = partial.swapped(axis, -1)
            partial = last.viewed(last.shape, c_strides(last.shape, 1)).swapped(axis, -1)
        for stretch, count in zip(stretches, counts, strict=True):
            stretch.dispatch_segments(partial.sliced(axis, done, done + count))
            done += count
        return partial


class _RowsResult(KernelResult):
    def __init__(self, rows: Rows, result: Expression, per_row: bool) -> None:
        self._rows, self._result, self._per_row = rows, result, per_row
        self.dtype = result.dtype
        self._inner = [node for fold in rows._folds for node in nodes_of(fold.term)] + nodes_of(result)
        self.bindings = 1 + len({node.tensor for node in self._inner if isinstance(node, Load)})

    def write(self, p: PlanBuilder, epilogue: Expression, out: Tensor) -> None:
        shape = self._rows.totals_shape if self._per_row else self._rows.shape

        def view(tensor: Tensor) -> Tensor:
            found = tensor.broadcast_to(out.shape).reshaped(shape)
            assert found is not None  # Axes are only split, and those of length 1 come and go.
            return found

        replacements: dict[Expression, Expression] = {self: self._result}
        replacements |= {x: Load(view(x.tensor)) for x in nodes_of(epilogue) if isinstance(x, Load)}
        p.nodes = tuple(dict.fromkeys([*(name for node in self._inner for name in node.origin), *p.nodes]))
        self._rows.write(p, substituted(epilogue, replacements), view(out), self._per_row)


def _stretches(kernel: RowKernel) -> Iterator[RowKernel]:
    """The kernel for consecutive stretches of its rows, each short enough to bind."""
    if kernel.binds_a_row():
        yield kernel
    else:
        for half in kernel.halves():
            yield from _stretches(half)
