"""Whether a loop can end: what decides that, and whether it may depend on other workgroups."""

from collections import defaultdict
from collections.abc import Container

from shaderir import ir
from shaderir.core import builtins
from shaderir.core.types import Pointer, Scalar, Space, Texture
from shaderir.ir.instructions import root_of
from shaderir.ir.texture_calls import source_of
from shaderir.ir.usage import callees_first
from shaderir.ir.values import walk
from shaderir.transforms.analysis.control import joins_of


def deciding_state(loop: ir.Loop, registers: Container[ir.Value]) -> list[ir.Value] | None:
    """The registers and parameters that alone decide how the loop goes on from the start of a round.

    If they and the mask come back to what they were, it never ends. None if memory that it writes has a say.
    """
    inside = list(walk(loop.blocks))
    for function in callees_first(inst.callee for inst in inside if isinstance(inst, ir.Call)):
        inside += function.walk()
    needs: dict[ir.Value | ir.Function, list[ir.Value | ir.Function]] = defaultdict(list)
    pending: list[ir.Value | ir.Function] = []
    written: set[ir.Value] = set()
    for inst in [loop, *inside]:
        if isinstance(inst, ir.Control):
            for join in joins_of(inst):
                for index, value in enumerate(join.values):
                    needs[value] += [inst, *join.incoming(index)]
    for inst in inside:
        needs[inst] += [*_inputs(inst), *filter(None, [inst.parent])]
        if isinstance(inst, ir.Call | ir.Terminator) and not isinstance(inst, ir.Yield):
            pending += [inst] if isinstance(inst, ir.BreakIf) else []
            pending += filter(None, [inst.parent])
        if isinstance(inst, ir.Call):
            needs[inst].append(inst.callee)
            for parameter, argument in zip(inst.callee.parameters, inst.operands, strict=True):
                needs[parameter].append(argument)
        elif isinstance(inst, ir.Return) and inst.function:
            needs[inst.function] += inst.operands
        if isinstance(inst, ir.Store) and inst.pointer in registers:
            needs[inst.pointer].append(inst)
        elif _may_write(inst):
            written.update(root_of(value) for value in inst.operands if isinstance(value.type, Pointer))
            written.update(source_of(value) for value in inst.operands if isinstance(value.type, Texture))
    deciding: set[ir.Value | ir.Function] = set()
    for item in pending:
        if item not in deciding:
            deciding.add(item)
            pending += needs[item]
    values = [item for item in deciding if isinstance(item, ir.Value)]
    if written.intersection(map(root_of, values)):
        return None
    return [value for value in values if value in registers or value in loop.body.parameters]


def _inputs(inst: ir.Instruction) -> list[ir.Value]:
    match inst:
        case ir.Binary(ir.Op.GE, _, ir.Constant(0) as zero) if (
            isinstance(zero.type, Scalar) and zero.type.is_unsigned
        ):
            return []  # An unsigned `x >= 0` is always true, so its result does not depend on `x`.
        case ir.BreakIf():
            return [inst.condition]
    return inst.operands


def _may_write(inst: ir.Instruction) -> bool:
    entry = builtins.lookup(inst.builtin) if isinstance(inst, ir.Builtin) else None
    return entry.effect is builtins.Effect.WRITES if entry else isinstance(inst, ir.Store | ir.Call)


def may_wait_for_workgroups(entry: ir.Function) -> bool:
    """Whether a loop polls an atomic in storage, as a chained scan, a look-back or a lock does."""
    repeated: set[ir.Function | ir.Instruction] = set()
    for function in reversed(callees_first([entry])):
        for inst in function.walk():
            if isinstance(inst, ir.Loop) or (inst.parent or function) in repeated:
                if _polls(inst):
                    return True
                repeated.add(inst.callee if isinstance(inst, ir.Call) else inst)
    return False


def _polls(inst: ir.Instruction) -> bool:
    match inst:
        case ir.Builtin("atomicAdd", [_, step]) if not (isinstance(step, ir.Constant) and step.value == 0):
            return False  # Adding to a counter hands out work. It does not wait for another invocation.
        case ir.Builtin(name, [ir.Value(type=Pointer(space=Space.STORAGE)), *_]):
            return name.startswith("atomic") and bool(inst.uses)
    return False
