"""The verifier's rules for what may be declared: variables by address space, and functions' signatures."""

from math import prod

from shaderir.core import limits
from shaderir.core.stage_io import STAGES, subgroup_size_fault
from shaderir.core.types import (
    U32,
    VOID,
    Array,
    Atomic,
    Pointer,
    Space,
    Struct,
    is_constructible,
)
from shaderir.host.prints import BUFFER_NAME
from shaderir.ir import stage_rules
from shaderir.ir.instructions import Var
from shaderir.ir.values import Function, IRError


def check_variable(var: Var) -> None:
    space = var.type.space
    bound = space in (Space.STORAGE, Space.UNIFORM, Space.HANDLE)
    if (var.group is not None, var.binding is not None) != (bound, bound):
        raise IRError("storage, uniform and handle variables, and only those, have a group and a binding")
    if bound and not (_is_u32(var.group) and _is_u32(var.binding)):
        raise IRError(
            f"a group and a binding are whole numbers from 0, not {var.group!r} and {var.binding!r}"
        )
    if var.aliased and not bound:
        raise IRError("only a variable with a binding can be aliased")
    stage_rules.check_variable(var)
    if space.is_bound and not var.name:
        raise IRError(f"a {space} variable needs a name")
    if var.name == BUFFER_NAME and space is not Space.FUNCTION and not _is_print_buffer(var.type):
        raise IRError(f"the name {BUFFER_NAME} is kept for the buffer that lower-print adds")


def can_share_binding(one: Var, other: Var) -> bool:
    """Buffers that do are the same memory. A texture and a sampler that do are one combined descriptor."""
    same_memory = (one.type.space, one.type.access) == (other.type.space, other.type.access)
    return one.aliased and other.aliased and same_memory


def _is_u32(number: object) -> bool:
    return type(number) is int and 0 <= number < 2**32


def _is_print_buffer(pointer: Pointer) -> bool:
    match [member.type for member in pointer.store.members] if isinstance(pointer.store, Struct) else []:
        case [Atomic(cursor), Atomic(dropped), Array(word, None)]:
            return cursor is dropped is word is U32
    return False


def check_signature(function: Function) -> None:
    if not (isinstance(function.name, str) and function.name):
        raise IRError("a function needs a name")
    if function.return_type is not VOID and not is_constructible(function.return_type):
        raise IRError(f"a function cannot return {function.return_type}")
    if len(function.parameters) > limits.PARAMETERS:
        raise IRError(f"a function has at most {limits.PARAMETERS} parameters")
    if function.stage not in (None, *STAGES):
        raise IRError(f"unknown stage '{function.stage}'")
    compute = function.stage == "compute"
    if len(function.workgroup_size) != 3 * compute:
        raise IRError("compute entry points, and only those, have a workgroup size of three numbers")
    if not all(isinstance(size, str) or (_is_u32(size) and size) for size in function.workgroup_size):
        raise IRError("a workgroup size is at least 1, and is an int or the name of an override")
    if prod(size for size in function.workgroup_size if isinstance(size, int)) > limits.INVOCATIONS:
        raise IRError(f"a workgroup has at most {limits.INVOCATIONS:,} invocations")
    if (size := function.subgroup_size) is not None:
        if not (compute and (isinstance(size, str) or _is_u32(size))):
            raise IRError("only a compute entry point has a subgroup size: an int or the name of an override")
        if isinstance(size, int) and (fault := subgroup_size_fault(size, None)):
            raise IRError(fault)
    stage_rules.check_signature(function)
