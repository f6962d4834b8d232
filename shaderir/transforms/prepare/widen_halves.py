"""Some GPUs load, convert and store f16, but can do nothing else with it: not even keep it in a variable."""

from shaderir import ir
from shaderir.core.types import (
    F16,
    F32,
    Matrix,
    Pointer,
    Scalar,
    SubgroupMatrix,
    Type,
    Vector,
    parts_of,
    scalar_of,
    with_scalar,
)
from shaderir.transforms.editing.retyping import retype
from shaderir.transforms.registry import transform


@transform("widen-halves")
def widen_halves(module: ir.Module) -> None:
    """Holds f16 values in f32 everywhere but in buffers, so that a device needs only 16-bit storage.

    The result of each operation is still rounded to f16. A module is left as it is if it uses f16 in a
    matrix, a bitcast, a builtin's struct or an entry point's signature, or copies a whole array or struct
    of it to or from a buffer.
    """
    instructions = list(module.walk())
    in_signatures = [
        type_
        for function in module.functions
        if function.stage
        for type_ in (function.return_type, *(param.type for param in function.parameters))
    ]
    if any(map(_has_half, in_signatures)) or not all(map(_can_widen, instructions)):
        return
    makers = [inst for inst in instructions if _is_half(inst.type)]
    stores = [
        x for x in instructions if isinstance(x, ir.Store) and _moves_buffer(x) and _is_half(x.value.type)
    ]
    retype(
        module, lambda type_, _: with_scalar(type_, F32) if _is_half(type_) else type_, keeps=_is_in_buffer
    )

    for store in stores:
        half = ir.Builder.before(store).convert(with_scalar(store.value.type, F16), store.value)
        store.set_operand(store.operands.index(store.value), half)
    for inst in makers:
        b, half_type = ir.Builder.after(inst), with_scalar(inst.type, F16)
        if isinstance(inst, ir.Load) and _moves_buffer(inst):
            wide = first = b.convert(inst.type, b.load(inst.pointer))
        elif _may_need_rounding(inst):
            first = b.convert(half_type, inst)
            wide = b.convert(inst.type, first)
        else:
            continue
        for user in list(inst.users):
            for index, operand in enumerate(user.operands):
                if operand is inst and user is not first:
                    user.set_operand(index, wide)
        if isinstance(inst, ir.Load):
            inst.erase()


def _is_half(type_: Type) -> bool:
    return isinstance(type_, Scalar | Vector) and scalar_of(type_) is F16


def _has_half(type_: Type) -> bool:
    return F16 in parts_of(type_)


def _is_in_buffer(type_: Type) -> bool:
    return isinstance(type_, Pointer) and type_.space.host_shared


def _moves_buffer(inst: ir.Instruction) -> bool:
    return isinstance(inst, ir.Load | ir.Store) and _is_in_buffer(inst.pointer.type)


def _may_need_rounding(inst: ir.Instruction) -> bool:
    selects = isinstance(inst, ir.Builtin) and inst.builtin == "select"
    return isinstance(inst, ir.Convert | ir.Binary | ir.Builtin) and not selects


def _can_widen(inst: ir.Instruction) -> bool:
    types = [x.type for x in (inst, *inst.operands) if not isinstance(x.type, Pointer) and _has_half(x.type)]
    if isinstance(inst, ir.Bitcast | ir.Intrinsic):
        return not types
    if _moves_buffer(inst) or isinstance(inst, ir.Builtin):
        return all(map(_is_half, types))
    return not any(isinstance(part, Matrix | SubgroupMatrix) for type_ in types for part in parts_of(type_))
