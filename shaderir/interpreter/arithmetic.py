"""Instructions that make one value of others. The meaning of each is the shared evaluator's."""

from typing import Any

import numpy as np

from shaderir import ir
from shaderir.core import builtins
from shaderir.core.types import Array, Matrix, Struct, shape_of
from shaderir.interpreter import doubts
from shaderir.interpreter.lanes import Lanes
from shaderir.interpreter.machine import Machine
from shaderir.interpreter.memory import assemble
from shaderir.interpreter.translation import Step, Translator, translates
from shaderir.ir.intrinsics import CONVERT, INTRINSICS


def _operation(t: Translator, inst: ir.Instruction, name: ir.Op | str) -> Step:
    overload = builtins.Overload(tuple(operand.type for operand in inst.operands), inst.type)
    run, result = builtins.implementation(name, overload), inst.type
    if isinstance(result, Struct):
        return t.computing(inst, lambda _, operand: assemble(result, run(operand)))
    flow = doubts.moved if name == "transpose" else doubts.mixed
    types = overload.parameters
    if name is ir.Op.MUL and all(map(shape_of, types)) and any(isinstance(one, Matrix) for one in types):
        flow = doubts.product
    return t.computing(inst, lambda _, *operands: run(*operands), flow)


@translates(ir.Binary, ir.Unary)
def _operator(t: Translator, inst: ir.Binary | ir.Unary) -> Step:
    return _operation(t, inst, inst.op)


@translates(ir.Builtin)
def _builtin(t: Translator, inst: ir.Builtin) -> Step:
    return _operation(t, inst, inst.builtin)


@translates(ir.Intrinsic)
def _intrinsic(t: Translator, inst: ir.Intrinsic) -> Step:
    meaning = INTRINSICS[inst.opcode]
    return _convert(t, inst) if meaning == CONVERT else _operation(t, inst, meaning)


@translates(ir.Convert, ir.Bitcast)
def _convert(t: Translator, inst: ir.Instruction) -> Step:
    change = builtins.bitcast if isinstance(inst, ir.Bitcast) else builtins.convert
    source, target = inst.operands[0].type, inst.type
    return t.computing(inst, lambda _, operand: change(operand, source, target, strict=False))


@translates(ir.Let)
def _let(t: Translator, inst: ir.Let) -> Step:
    return t.computing(inst, lambda _, operand: operand, doubts.direct)


@translates(ir.Mention)
def _mention(t: Translator, inst: ir.Mention) -> None:
    return None


@translates(ir.Swizzle)
def _swizzle(t: Translator, inst: ir.Swizzle) -> Step:
    components = np.array(inst.components)
    return t.computing(inst, lambda _, vector: vector.take(components, axis=1), doubts.moved)


@translates(ir.Construct)
def _construct(t: Translator, inst: ir.Construct) -> Step:
    made = inst.type
    if isinstance(made, Array | Struct):
        return t.computing(inst, lambda _, *elements: assemble(made, elements), doubts.direct)
    shape = shape_of(made)
    ends = np.cumsum([np.prod(shape_of(operand.type), dtype=int) for operand in inst.operands]).tolist()
    places: list[Any] = [slice(*pair) for pair in zip([0, *ends[:-1]], [*ends[:-1], None], strict=True)]
    size = int(np.prod(shape))

    def construct(_: Machine, *parts: Lanes) -> Lanes:
        components = np.empty((max(map(len, parts)), size), parts[0].dtype)
        for place, part in zip(places, parts, strict=True):
            components[:, place] = part.reshape(len(part), -1)
        return components.reshape(-1, *shape)

    return t.computing(inst, construct, doubts.moved)
