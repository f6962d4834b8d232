"""Plans gather.wgsl, which reads or writes the places of a table that index tensors choose."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from shaderir.core.errors import ArgumentError
from shaderir.ops.dtypes import U32, U64, WgslType, computed_as
from shaderir.ops.expression import Expression, Formula, KernelResult, Load, wgsl_function
from shaderir.ops.kernels.map import AXES, WIDE, WIDE_FROM, pieces, workgroup
from shaderir.ops.kernels.operands import Operands, bindings, merged_within, width_for
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.kernel_source import kernel_source
from shaderir.ops.plan.params import Struct
from shaderir.ops.plan.tensor import Tensor, ceil_div

Combine: TypeAlias = Callable[[Expression, Expression], Expression]

MOST_INDICES = 8
_KERNEL = Path(__file__).with_name("gather.wgsl")


class Index(NamedTuple):
    """Positions along an axis of the table, which has that `length` and `stride`."""

    positions: Tensor
    length: int
    stride: int
    trusted: bool = False  # They come from the plan itself, as int32 within the range.


class Selection(NamedTuple):
    """An element of a table for each element of a result. All tensors have the result's shape.

    `table` gives the place that each index then adds to. Unlike other tensors it may have negative strides.
    """

    table: Tensor
    indices: Sequence[Index] = ()


class Gathered(KernelResult):
    """The selected elements."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self.dtype = computed_as(selection.table.dtype)
        self.bindings = 3 + len(selection.indices)

    def write(self, p: PlanBuilder, epilogue: Expression, out: Tensor) -> None:
        # A plain copy skips the formula, because on its way through f32 an f16 could lose subnormal numbers.
        copies = epilogue is self and out.dtype == self._selection.table.dtype
        loaded = [] if copies else Formula(epilogue).tensors
        others = {"out": out} | {f"in{i}": x.broadcast_to(out.shape) for i, x in enumerate(loaded)}
        for part in _parts(p, self._selection, others, vectors=True):
            value, formula = "table[place]", None
            if not copies:
                formula = Formula(epilogue, part.width, "epilogue")
                loads = [part.operands.load(name) for name in list(others)[1:]]
                own = f"{WgslType(self.dtype, part.width)}({value})"
                value = f"{part.operands.item_type('out')}({formula.call(loads, own)})"
            part.dispatch([f"out[at.out] = {value};"], "out", formula)


def plan_scatter(p: PlanBuilder, selection: Selection, updates: Tensor, combine: Combine | None) -> None:
    """Writes `updates` to the selected places. To `combine` them atomically, the table has 32 or 64 bits."""
    updates = updates.broadcast_to(selection.table.shape)
    if not updates.size:
        return
    for part in _parts(p, selection, {"updates": updates}, vectors=combine is None):
        if combine is None:
            part.dispatch(["table[place] = updates[at.updates];"], "table")
            continue
        table = selection.table
        formula = Formula(combine(Load(table), Load(updates).converted(table.dtype)), name="combine")
        bits = WgslType(U64 if table.dtype.itemsize == 8 else U32)
        values = {table: f"bitcast<{WgslType(table.dtype)}>(old)", updates: "updates[at.updates]"}
        statements = [
            "var old = atomicLoad(&table[place]);",
            "loop {",
            f"    let combined = bitcast<{bits}>({formula.call([values[x] for x in formula.tensors])});",
            "    let attempt = atomicCompareExchangeWeak(&table[place], old, combined);",
            "    if attempt.exchanged { break; }",
            "    old = attempt.old_value;",
            "}",
        ]
        part.dispatch(statements, "table", formula, table_item=f"atomic<{bits}>")


def _parts(
    p: PlanBuilder, selection: Selection, others: Mapping[str, Tensor], vectors: bool
) -> Iterator[_Part]:
    if len(selection.indices) > MOST_INDICES:
        raise ArgumentError(f"at most {MOST_INDICES} axes can be indexed at once")
    named = {**others, "table": selection.table}
    named |= {f"index{i}": index.positions for i, index in enumerate(selection.indices)}
    for piece in pieces(p, list(named.values())):
        # Small tensors all get the same rank, which saves compiles.
        merged = merged_within(piece, range(piece[0].ndim), AXES if piece[0].size < WIDE_FROM else 1)
        yield _Part(p, dict(zip(named, merged, strict=True)), selection.indices, vectors)


class _Part:
    """A piece of the work in which every tensor but the table fits a binding."""

    def __init__(
        self, p: PlanBuilder, tensors: Mapping[str, Tensor], indices: Sequence[Index], vectors: bool
    ) -> None:
        self._p, self._tensors, self._indices = p, tensors, indices
        self._first, self._table = next(iter(tensors.values())), tensors["table"]
        moves_runs = self._first.strides[-1] == 1 and not any(
            tensors[f"index{i}"].strides[-1] or index.stride % WIDE for i, index in enumerate(indices)
        )
        self.width = width_for(self._table, list(tensors.values())) if vectors and moves_runs else 1
        self.operands = Operands(p, tensors, self.width)

    def dispatch(
        self, transfer: Sequence[str], written: str, formula: Formula | None = None, table_item: str = ""
    ) -> None:
        """`transfer` is the statements that move one item, and `written` the tensor that they change."""
        p, operands, width = self._p, self.operands, self.width
        types = {name: operands.item_type(name) for name in self._tensors}
        # A 64-bit index is read as its two halves.
        wide = [name for name in types if name.startswith("index") and types[name].dtype.itemsize == 8]
        types |= dict.fromkeys(wide, WgslType(U32, 2))
        generated = [
            bindings({**types, "table": table_item or types["table"]}, written),
            operands.locator("locate", range(len(operands.lengths))),
            wgsl_function("chosen(at: Places) -> u32", self._choosing()),
            wgsl_function("transfer(at: Places, place: u32)", transfer),
            *([formula.wgsl] if formula else []),
        ]
        enables = {name for each in types.values() for name in each.enables}
        enables.update(formula.enables if formula else ())
        threads, items = workgroup(p, self._first, width)
        kernel = kernel_source(
            _KERNEL,
            enables=tuple(sorted(enables)),
            generated="\n\n".join(generated),
            THREADS=threads,
            ITEMS=items,
        )
        fields = {**operands.fields, **(formula.fields if formula else {})}
        for i, index in enumerate(self._indices):
            fields[f"axis{i}"] = Struct("Axis", length=index.length, stride=index.stride // width)
        fault = {} if all(index.trusted for index in self._indices) else {"fault": p.fault()}
        count = self._first.size // width
        for window in self._windows():
            start = window.offset - (self._table.offset - p.offset(self._table))
            params = Struct(
                "Params",
                items=count,
                window_start=start // width,
                window_length=window.size // width,
                **fields,
            )
            reads = {**self._tensors, "table": window}
            writes = {written: reads.pop(written), **fault}
            p.dispatch(kernel, ceil_div(count, threads * items), params, reads=reads, writes=writes)

    def _choosing(self) -> Iterator[str]:
        yield "var place = at.table - params.window_start;"
        for i, index in enumerate(self._indices):
            dtype, value = index.positions.dtype, f"index{i}[at.index{i}]"
            if index.trusted:
                yield f"place += u32({value}) * params.axis{i}.stride;"
                continue
            signed = dtype.kind == "i"
            if dtype.itemsize < 8:
                value = f"sign_extended(i32({value}))" if signed else f"vec2u(u32({value}), 0)"
            yield f"let position{i} = checked({value}, params.axis{i}.length, {str(signed).lower()});"
            yield f"place += position{i} * params.axis{i}.stride;"
        faults = [f"(position{i} == NOWHERE)" for i, index in enumerate(self._indices) if not index.trusted]
        yield f"return select(place, NOWHERE, {' | '.join(faults)});" if faults else "return place;"

    def _windows(self) -> Iterator[Tensor]:
        """Aligned stretches of the table's buffer, which together hold all that the indices can reach."""
        p, table = self._p, self._table
        if not all(index.length for index in self._indices):  # Every index will be reported.
            yield table.viewed((0,), (1,))
            return
        spans = [(n - 1) * stride for n, stride in zip(table.shape, table.strides, strict=True)]
        spans += [(index.length - 1) * index.stride for index in self._indices]
        alignment = p.alignment // table.dtype.itemsize
        low = (table.offset + sum(min(span, 0) for span in spans)) // alignment * alignment
        high = table.offset + sum(max(span, 0) for span in spans) + 1
        if high - low >= 2**32:
            raise ArgumentError("an indexed array must span fewer than 2**32 elements")
        step = p.room(table.dtype) // alignment * alignment
        for start in range(low, high, step):
            yield table.viewed((min(step, high - start),), (1,))._replace(offset=start)
