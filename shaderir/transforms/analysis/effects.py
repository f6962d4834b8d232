"""What an instruction does besides giving a value, and so where it may go."""

from shaderir import ir
from shaderir.core import builtins
from shaderir.core.builtins import Effect
from shaderir.core.types import AccessMode, Pointer, element_count, element_type
from shaderir.ir.instructions import constant_index
from shaderir.ir.texture_calls import texture_of

_ARITHMETIC = frozenset(
    [ir.Access, ir.Binary, ir.Bitcast, ir.Construct, ir.Convert, ir.Intrinsic, ir.Let, ir.Swizzle, ir.Unary]
)


def is_pure(inst: ir.Instruction) -> bool:
    """Whether the operands alone decide the value: neither time nor the other invocations matter."""
    if type(inst) in _ARITHMETIC:
        return True
    if isinstance(inst, ir.Load):
        pointer = inst.pointer.type
        return isinstance(pointer, Pointer) and pointer.access is AccessMode.READ
    if isinstance(inst, ir.Builtin) and (entry := builtins.lookup(inst.builtin)):
        if entry.effect is Effect.READS and (texture := texture_of(inst)):
            return not texture.writable
        return entry.effect is Effect.PURE and not entry.convergent
    return False


def has_effect(inst: ir.Instruction) -> bool:
    """Whether it may write memory or wait for others, as a loop on `atomicLoad` does. Any call may."""
    if isinstance(inst, ir.Builtin) and (entry := builtins.lookup(inst.builtin)):
        return entry.effect in (Effect.WRITES, Effect.BARRIER) or inst.builtin == "atomicLoad"
    return isinstance(inst, ir.Store | ir.Call | ir.Discard)


def can_speculate(inst: ir.Instruction) -> bool:
    """Whether it is harmless to run the instruction where the program would not have.

    An index may be in range, and an intrinsic defined, only thanks to a test that comes before it.
    """
    if not is_pure(inst) or isinstance(inst, ir.Intrinsic):
        return False
    if texture_of(inst):
        return len(inst.operands) == 1  # A level or a texel may be out of range, and sampling is costly.
    # Follows a pointer back to its variable, and checks every index on the way. A value has only its own.
    reached = inst.pointer if isinstance(inst, ir.Load) else inst
    while isinstance(reached, ir.Access) or (isinstance(reached, ir.Let) and reached is not inst):
        if isinstance(reached, ir.Access) and not _is_in_range(reached):
            return False
        reached = reached.operands[0]
        if not isinstance(reached.type, Pointer):
            break
    return not isinstance(inst, ir.Load) or isinstance(reached, ir.Var)


def _is_in_range(access: ir.Access) -> bool:
    base = access.base.type
    current = base.store if isinstance(base, Pointer) else base
    for index in access.indices:
        position = constant_index(index)
        if position is None or not 0 <= position < (element_count(current) or 0):
            return False
        current = element_type(current, position)
    return True
