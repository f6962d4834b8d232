"""Follows the values of faulty reads, to see whether they matter.

A value matters when it reaches a store to shared memory, a branch or an address. Until then each of its
components carries a mark that names the read. An earlier read has a larger mark, so where several meet, the
maximum keeps the earliest. A flow says how an instruction hands marks on from its operands to its result.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from shaderir import ir
from shaderir.core import builtins
from shaderir.core.diagnostics import Diagnostic, note
from shaderir.core.types import BOOL, Matrix, Scalar, Vector, scalar_of, shape_of
from shaderir.host.faults import Kind
from shaderir.interpreter.hindsight import ReadMatters, Verdict
from shaderir.interpreter.lanes import Doubted, Lanes, by_lane, doubted, marks_of, plain
from shaderir.interpreter.machine import Machine

Compute: TypeAlias = Callable[..., Lanes]
Flow: TypeAlias = Callable[[Machine, ir.Instruction, Compute, Sequence[Lanes]], Lanes]

_FIRST_MARK = 1 << 62
_POSITIONS = 1 << 32  # A mark is the first less the read's number times this, less a position in its flags.
_MIXES_COMPONENTS = {"cross", "faceForward", "normalize", "reflect", "refract", "subgroupBallot"}


def suspect(
    m: Machine, kind: Kind, inst: ir.Instruction, flags: Lanes, report: Callable[..., None]
) -> Lanes | None:
    """Gives the marks for a read that is faulty where `flags` holds, which is only in active lanes.

    If an earlier run has shown that the value matters, `report(position in flags, *notes)` is called.
    """
    hindsight, site = m.dispatch.hindsight, (kind, inst)
    if m.dispatch.tolerated:
        report(int(flags.argmax()))
        return None
    execution = hindsight.executions[site]
    hindsight.executions[site] += 1
    verdict = hindsight.verdicts.get(site)
    if hindsight.knows_verdicts and verdict and verdict.execution == execution:
        report(verdict.position, verdict.use)
    if hindsight.knows_verdicts or verdict:
        return None
    first = _FIRST_MARK - len(hindsight.followed) * _POSITIONS
    hindsight.followed.append((site, execution))
    m.doubting = True
    return np.where(flags, first - np.arange(flags.size).reshape(flags.shape), 0)


def used(m: Machine, value: Lanes, inst: ir.Instruction, how: str) -> Lanes:
    """The plain value, which reaches `how` ("a store", say) in the active lanes."""
    if not isinstance(value, Doubted):
        return value
    marks = m.active(value.marks)
    numbers, positions = np.divmod(_FIRST_MARK - np.sort(marks[marks != 0])[::-1], _POSITIONS)
    hindsight = m.dispatch.hindsight
    for number, first in zip(*np.unique(numbers, return_index=True), strict=True):
        site, execution = hindsight.followed[number]
        hindsight.verdicts.setdefault(site, Verdict(execution, int(positions[first]), _use(inst, how)))
        if not m.dispatch.options.keep_going:
            raise ReadMatters
    return value.value


def _use(inst: ir.Instruction, how: str) -> Diagnostic:
    return note(f"the value that was read reaches {how} here", inst.span)


def direct(m: Machine, inst: ir.Instruction, compute: Compute, operands: Sequence[Lanes]) -> Lanes:
    """For a computation that deals with marks itself."""
    return compute(m, *operands)


def moved(m: Machine, inst: ir.Instruction, compute: Compute, operands: Sequence[Lanes]) -> Lanes:
    """For a computation that only rearranges components, and so can rearrange their marks too."""
    return doubted(compute(m, *map(plain, operands)), compute(m, *map(marks_of, operands)))


def mixed(m: Machine, inst: ir.Instruction, compute: Compute, operands: Sequence[Lanes]) -> Lanes:
    """The usual flow: the result depends on all operands, and those of a memory access matter at once."""
    if any(scalar_of(operand.type) is None for operand in inst.operands):
        entry = builtins.lookup(inst.builtin) if isinstance(inst, ir.Builtin) else None
        how = "a store" if entry and entry.effect is builtins.Effect.WRITES else "an address"
        return compute(m, *[used(m, operand, inst, how) for operand in operands])
    result = compute(m, *map(plain, operands))
    each_alone = _is_componentwise(inst)
    for index, operand in enumerate(operands):
        if isinstance(operand, Doubted):
            result = doubted(
                result, _deciding(inst, operands, index) if each_alone else by_lane(operand.marks)
            )
    return result


def product(m: Machine, inst: ir.Instruction, compute: Compute, operands: Sequence[Lanes]) -> Lanes:
    """For a matrix product, where an entry depends on a row of one factor and a column of the other."""
    # A matrix's axes are its lanes, its columns and its rows. A vector is a row on the left, else a column.
    left, right = map(marks_of, operands)
    rows, columns = (marks.reshape(len(marks), -1) for marks in (left.max(axis=1), right.max(axis=-1)))
    marks = np.maximum(columns[:, :, None], rows[:, None, :])
    return doubted(compute(m, *map(plain, operands)), marks.reshape(len(marks), *shape_of(inst.type)))


def _is_componentwise(inst: ir.Instruction) -> bool:
    if not isinstance(inst.type, Scalar | Vector | Matrix):
        return False
    shapes = {shape_of(operand.type) for operand in inst.operands}
    return shapes <= {(), shape_of(inst.type)} and getattr(inst, "builtin", None) not in _MIXES_COMPONENTS


def _deciding(inst: ir.Instruction, operands: Sequence[Lanes], index: int) -> Lanes:
    """The marks of one operand, without those in components that the other operands decide by themselves."""
    marks, scalar = operands[index].marks, scalar_of(inst.type)
    match inst:
        case ir.Builtin("select") if index < 2:
            other = operands[2]
            ignored = plain(other) != bool(index)
        case ir.Binary(ir.Op.AND | ir.Op.MUL) if scalar and not scalar.is_float:  # 0 * NaN is not 0.
            other = operands[1 - index]
            ignored = (plain(other) == 0) & (marks_of(other) == 0)
        case ir.Binary(ir.Op.OR) if scalar is BOOL:
            other = operands[1 - index]
            ignored = plain(other) & (marks_of(other) == 0)
        case _:
            return marks
    ignored, marks = (one.reshape(len(one), -1) for one in (ignored, marks))
    kept = np.where(ignored, 0, marks)
    return kept if isinstance(inst.type, Vector) else kept[:, 0]
