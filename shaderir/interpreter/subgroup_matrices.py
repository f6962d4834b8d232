"""Subgroup matrices. Every lane holds the whole matrix, and one lane of each subgroup does the work.

A shader from SPIR-V can also change single elements. Each lane owns an equal run of them, and changes those
only in its own copy. So what needs the whole matrix takes each element from its owner.
"""

from collections.abc import Callable

import numpy as np

from shaderir import ir
from shaderir.core import builtins
from shaderir.core.builtins import numerics
from shaderir.core.layout import size_of, stride_of
from shaderir.core.types import Pointer, SubgroupMatrix
from shaderir.interpreter.lanes import Lanes, at
from shaderir.interpreter.machine import Machine
from shaderir.interpreter.memory import Reference, Stray, cells_of
from shaderir.interpreter.pointers import doubt_strays, length_of, report_strays
from shaderir.interpreter.races import WHOLE_SUBGROUP
from shaderir.interpreter.subgroups import first_active, pick
from shaderir.interpreter.translation import Step, Translator, translates

_SCALAR_OPERATIONS = {
    "subgroupMatrixScalarAdd": np.add,
    "subgroupMatrixScalarSubtract": np.subtract,
    "subgroupMatrixScalarMultiply": np.multiply,
}
_ELEMENTWISE: dict[str, Callable[..., Lanes]] = {
    "__subgroupMatrixElementAdd": np.add,
    "__subgroupMatrixElementSubtract": np.subtract,
    "__subgroupMatrixElementMultiply": np.multiply,
    "__subgroupMatrixElementDivide": numerics.divide,
}


def _leaders(m: Machine, inst: ir.Builtin) -> tuple[Lanes, Lanes]:
    """The first lane of each active subgroup, and for every lane the position of its own among those."""
    first = first_active(m)
    if "lane" in m.checks and (missing := m.mask[first] & ~m.mask).any():
        message = f"{inst.builtin} needs the whole subgroup, but a lane is inactive"
        m.fail("lane", inst, int(missing.argmax()), message, None)
    if "lane" in m.checks and (width := m.dispatch.workgroup_size[0]) % m.subgroup_size:
        sizes = f"the workgroup is {width} wide and subgroups hold {m.subgroup_size}"
        m.fail("lane", inst, int(m.mask.argmax()), f"{inst.builtin} needs whole subgroups, but {sizes}", None)
    leads = m.mask & (first == m.lanes)
    return np.flatnonzero(leads), (np.cumsum(leads) - 1)[first]


def _share(m: Machine, elements: int) -> int:
    """How many elements each lane owns."""
    return -(-elements // m.subgroup_size)


def _whole(m: Machine, matrices: Lanes, leaders: Lanes) -> Lanes:
    if len(matrices) == 1:
        return matrices
    elements = np.arange(matrices[0].size)
    owners = np.minimum(leaders[:, None] + elements // _share(m, len(elements)), len(matrices) - 1)
    return matrices.reshape(len(matrices), -1)[owners, elements].reshape(len(leaders), *matrices.shape[1:])


def _check_operands(
    m: Machine, inst: ir.Builtin, array: Reference, offset: Lanes, stride: Lanes, least_stride: int
) -> None:
    name = array.memory.name
    if "bounds" in m.checks and (lane := m.first(stride < least_stride)) is not None:
        line = "row" if "row_major" in inst.template else "column"
        needed = f"a {line} takes {least_stride} elements of '{name}'"
        m.fail("bounds", inst, lane, f"the stride is {at(stride, lane)}, but {needed}", name)
    for what, value in (("pointer", array.offsets), ("offset", offset), ("stride", stride)):
        varies = "lane" in m.checks and len(value) > 1
        if varies and (lane := m.first(value != value[first_active(m)])) is not None:
            m.fail("lane", inst, lane, f"{inst.builtin} needs one {what} for the whole subgroup", name)


def _addresses(
    m: Machine,
    inst: ir.Builtin,
    matrix: SubgroupMatrix,
    leaders: Lanes,
    array: Reference,
    offset: Lanes,
    stride: Lanes,
) -> tuple[Lanes, Lanes, list[Stray]]:
    """Which leaders' matrices lie inside the array, for those the byte offset of each component, and strays.

    The others are skipped, as the bounds-checks pass has it.
    """
    pointer, size = inst.operands[0].type, size_of(matrix.element)
    assert isinstance(pointer, Pointer)
    step, length = stride_of(pointer.store), length_of(pointer.store, array.memory)
    columns, rows = np.indices((matrix.columns, matrix.rows))
    major, minor = (rows, columns) if "row_major" in inst.template else (columns, rows)
    offset, stride = (x.astype(np.uint32).astype(np.int64) for x in (offset, stride))
    _check_operands(m, inst, array, offset, stride, minor.max() * size // step + 1)
    last = offset + stride * major.max() + minor.max() * size // step
    inside = np.broadcast_to(last < length, m.lanes.shape)[leaders]
    leaders = leaders[inside]
    base, offset, stride = (
        np.broadcast_to(x, m.lanes.shape)[leaders, None, None] for x in (array.offsets, offset, stride)
    )
    addresses = base + (offset + stride * major) * step + minor * size
    write = inst.type is not matrix
    if observer := m.dispatch.observer:
        observer(m, inst, array.memory, leaders, addresses.reshape(len(leaders), major.size), size, write)
    if (history := array.memory.history) and "race" in m.checks:
        stamps = (m.stamps[history.space][leaders] + WHOLE_SUBGROUP).repeat(major.size)
        history.record(m, inst, cells_of(matrix.element), addresses.ravel(), stamps, write)
    return inside, addresses, [*array.strays, Stray(inst, last, length, pointer.store)]


@translates("subgroupMatrixLoad")
def _load(t: Translator, inst: ir.Builtin) -> Step:
    matrix = inst.type
    assert isinstance(matrix, SubgroupMatrix)

    def load(m: Machine, array: Reference, offset: Lanes, stride: Lanes) -> Lanes:
        leaders, own = _leaders(m, inst)
        inside, addresses, strays = _addresses(m, inst, matrix, leaders, array, offset, stride)
        loaded = np.zeros((len(leaders), matrix.columns, matrix.rows), matrix.element.dtype)
        loaded[inside] = array.memory.read(matrix.element, addresses)
        return doubt_strays(m, strays, array.memory.name, loaded[own])

    return t.computing(inst, load)


@translates("subgroupMatrixStore")
def _store(t: Translator, inst: ir.Builtin) -> Step:
    matrix = inst.operands[2].type
    assert isinstance(matrix, SubgroupMatrix)

    def store(m: Machine, array: Reference, offset: Lanes, value: Lanes, stride: Lanes) -> None:
        leaders, _ = _leaders(m, inst)
        inside, addresses, strays = _addresses(m, inst, matrix, leaders, array, offset, stride)
        report_strays(m, strays, array.memory.name)
        array.memory.write(matrix.element, addresses, _whole(m, value, leaders[inside]))

    return t.computing(inst, store)


@translates("subgroupMatrixMultiply", "subgroupMatrixMultiplyAccumulate")
def _multiply(t: Translator, inst: ir.Builtin) -> Step:
    assert isinstance(inst.type, SubgroupMatrix)
    scalar = inst.type.element
    wide = np.float64 if scalar.is_float else scalar.dtype

    def multiply(m: Machine, *operands: Lanes) -> Lanes:
        leaders, own = _leaders(m, inst)
        left, right, *accumulator = [_whole(m, operand, leaders).astype(wide) for operand in operands]
        # The axes are (columns, rows), so this is the transpose of `left @ right`.
        return pick(sum(accumulator, right @ left).astype(scalar.dtype), own)

    return t.computing(inst, multiply)


@translates(*_SCALAR_OPERATIONS)
def _scalar(t: Translator, inst: ir.Builtin) -> Step:
    operation = _SCALAR_OPERATIONS[inst.builtin]
    return t.computing(inst, lambda _, matrix, scalar: operation(matrix, scalar[:, None, None]))


@translates(*_ELEMENTWISE)
def _elementwise(t: Translator, inst: ir.Builtin) -> Step:
    operation = _ELEMENTWISE[inst.builtin]
    return t.computing(inst, lambda _, left, right: operation(left, right))


@translates("__subgroupMatrixConvert")
def _convert(t: Translator, inst: ir.Builtin) -> Step:
    source, target = inst.operands[0].type, inst.type
    assert isinstance(source, SubgroupMatrix) and isinstance(target, SubgroupMatrix)
    return t.computing(
        inst, lambda _, matrix: builtins.convert(matrix, source.element, target.element, strict=False)
    )


@translates("__subgroupMatrixLength")
def _length(t: Translator, inst: ir.Builtin) -> Step:
    (matrix,) = inst.template
    assert isinstance(matrix, SubgroupMatrix)
    return t.computing(inst, lambda m: np.array([_share(m, matrix.columns * matrix.rows)], np.uint32))


@translates("__subgroupMatrixExtract", "__subgroupMatrixInsert")
def _element(t: Translator, inst: ir.Builtin) -> Step:
    def run(m: Machine, matrices: Lanes, index: Lanes, *inserted: Lanes) -> Lanes:
        shape, count = matrices.shape[1:], matrices[0].size
        if "bounds" in m.checks and (lane := m.first(index >= _share(m, count))) is not None:
            owned = f"each invocation holds {_share(m, count)} elements of {inst.operands[0].type}"
            m.fail("bounds", inst, lane, f"index {at(index, lane)} is out of range: {owned}", None)
        places = m.lanes, np.minimum(m.subgroup_lane * _share(m, count) + index, count - 1)
        elements = np.broadcast_to(matrices.reshape(-1, count), (len(m.lanes), count))
        if not inserted:
            return elements[places]
        changed = elements.copy()
        changed[places] = inserted[0]
        return changed.reshape(-1, *shape)

    return t.computing(inst, run)
