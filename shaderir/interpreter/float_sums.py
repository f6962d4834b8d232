"""Finds the atomics that add up floats. Their rounding depends on the order, which is no fault."""

from collections import defaultdict
from collections.abc import Iterator

from shaderir import ir
from shaderir.core.types import Scalar, scalar_of
from shaderir.ir.instructions import root_of
from shaderir.transforms.analysis.control import joins_of

_Holder = ir.Value | ir.Function  # A variable holds what is stored in it, and a function what it returns.


def float_sums(module: ir.Module) -> set[ir.Instruction]:
    """The atomics that add a float, or that exchange a float's bits, as a loop that emulates a sum does."""
    bits = _bits_of_floats(module)
    found: set[ir.Instruction] = set()
    for inst in module.walk():
        match inst:
            case ir.Builtin("atomicAdd" | "atomicSub", [_, ir.Value(type=Scalar(is_float=True))]):
                found.add(inst)
            case ir.Builtin("atomicExchange" | "atomicCompareExchangeWeak", [*_, new]) if new in bits:
                found.add(inst)
    return found


def _bits_of_floats(module: ir.Module) -> set[_Holder]:
    """The bitcasts of floats, and all that may hold a copy of one."""
    copies: dict[_Holder, list[_Holder]] = defaultdict(list)
    pending: list[_Holder] = []
    for inst in module.walk():
        for source, copy in _copies(inst):
            copies[source].append(copy)
        if isinstance(inst, ir.Bitcast) and (scalar := scalar_of(inst.operand.type)) and scalar.is_float:
            pending.append(inst)
    found: set[_Holder] = set()
    for holder in pending:
        if holder not in found:
            found.add(holder)
            pending += copies[holder]
    return found


def _copies(inst: ir.Instruction) -> Iterator[tuple[_Holder, _Holder]]:
    """Each source with the place that the instruction copies it, or a part of it, to."""
    match inst:
        case ir.Let() | ir.Bitcast() | ir.Var() | ir.Load() | ir.Access() | ir.Swizzle():
            yield from [(source, inst) for source in inst.operands[:1]]
        case ir.Construct() | ir.Builtin("select"):
            yield from [(source, inst) for source in inst.operands]
        case ir.Store(pointer, value):
            yield value, root_of(pointer)
        case ir.Call(callee, arguments):
            yield callee, inst
            yield from zip(arguments, callee.parameters, strict=True)
        case ir.Return() if inst.function and inst.operands:
            yield inst.operands[0], inst.function
        case ir.Control():
            for join in joins_of(inst):
                for index, value in enumerate(join.values):
                    yield from [(source, value) for source in join.incoming(index)]
