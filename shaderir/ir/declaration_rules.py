"""The verifier's rules for what may be declared: variables by address space, and functions' signatures."""

import re

from shaderir.core import limits
from shaderir.core.types import (
    BOOL,
    F32,
    U32,
    VOID,
    Array,
    Atomic,
    Attribute,
    Pointer,
    Space,
    Struct,
    Type,
    Vector,
    is_constructible,
)
from shaderir.host.prints import BUFFER_NAME
from shaderir.ir.instructions import Var
from shaderir.ir.values import Function, IRError

_GRID_INPUTS = ("local_invocation_id", "global_invocation_id", "workgroup_id", "num_workgroups")
_INDEX_INPUTS = ("local_invocation_index", "global_invocation_index", "workgroup_index")
_SUBGROUP_INPUTS = ("subgroup_invocation_id", "subgroup_size", "subgroup_id", "num_subgroups")
_COMPUTE_INPUTS: dict[object, Type] = {
    **dict.fromkeys(_GRID_INPUTS, Vector(U32, 3)),
    **dict.fromkeys(_INDEX_INPUTS + _SUBGROUP_INPUTS, U32),
}
_BUILTIN_VALUES: dict[object, Type] = {
    **_COMPUTE_INPUTS,
    **dict.fromkeys(("vertex_index", "instance_index", "sample_index", "sample_mask"), U32),
    "position": Vector(F32, 4),
    "front_facing": BOOL,
    "frag_depth": F32,
}
_INTERFACE_ATTRIBUTE = re.compile(
    r"@invariant|@builtin\(\w+\)|@location\(\d+\)|@interpolate\(flat(, first|, either)?\)"
    r"|@interpolate\((perspective|linear)(, center|, centroid|, sample)?\)"
)


def check_variable(var: Var) -> None:
    space = var.type.space
    bound = space in (Space.STORAGE, Space.UNIFORM)
    if (var.group is not None, var.binding is not None) != (bound, bound):
        raise IRError("storage and uniform variables, and only those, have a group and a binding")
    if bound and not (_is_u32(var.group) and _is_u32(var.binding)):
        raise IRError(
            f"a group and a binding are whole numbers from 0, not {var.group!r} and {var.binding!r}"
        )
    if (var.builtin is not None) != (space is Space.INPUT):
        raise IRError("input variables, and only those, name a builtin")
    if var.builtin is not None:
        _check_input(var.builtin, var.type.store)
    if space.host_shared and not var.name:
        raise IRError(f"a {space} variable needs a name")
    if var.name == BUFFER_NAME and space is not Space.FUNCTION and not _is_print_buffer(var.type):
        raise IRError(f"the name {BUFFER_NAME} is kept for the buffer that lower-print adds")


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
    if function.stage not in (None, "compute", "vertex", "fragment"):
        raise IRError(f"unknown stage '{function.stage}'")
    compute = function.stage == "compute"
    if len(function.workgroup_size) != 3 * compute:
        raise IRError("compute entry points, and only those, have a workgroup size of three numbers")
    if not all(isinstance(size, str) or (_is_u32(size) and size) for size in function.workgroup_size):
        raise IRError("a workgroup size is at least 1, and is an int or the name of an override")
    if compute and function.return_type is not VOID:
        raise IRError("a compute entry point returns nothing")
    given = [*function.return_attributes, *[one for p in function.parameters for one in p.attributes]]
    if given and not function.stage:
        raise IRError(f"only an entry point's inputs and outputs take {given[0]}")
    check_attributes(function.return_attributes, function.return_type)
    for parameter in function.parameters:
        check_attributes(parameter.attributes, parameter.type)
    if compute:
        _check_compute_inputs(function)


def check_attributes(attributes: tuple[Attribute, ...], type_: Type) -> None:
    for attribute in attributes:
        if not _INTERFACE_ATTRIBUTE.fullmatch(str(attribute)):
            raise IRError(f"{attribute} is not an attribute of an input or an output")
        if attribute.name == "builtin" and _BUILTIN_VALUES.get(attribute.arguments[0]) is not type_:
            raise IRError(f"there is no {attribute} of type {type_}")


def _check_compute_inputs(function: Function) -> None:
    inputs: list[tuple[Type, tuple[Attribute, ...]]] = []
    for parameter in function.parameters:
        parts = parameter.type.members if isinstance(parameter.type, Struct) else (parameter,)
        inputs += [(part.type, part.attributes) for part in parts]
    for type_, attributes in inputs:
        if [(one.name, len(one.arguments)) for one in attributes] != [("builtin", 1)]:
            raise IRError("each input of a compute entry point has one attribute, its @builtin")
        _check_input(attributes[0].arguments[0], type_)
    if len({attributes for _, attributes in inputs}) != len(inputs):
        raise IRError("an entry point takes each builtin once")


def _check_input(builtin: int | str, type_: Type) -> None:
    if builtin not in _COMPUTE_INPUTS:
        raise IRError(f"'{builtin}' is not a builtin input of compute shaders")
    if type_ is not _COMPUTE_INPUTS[builtin]:
        raise IRError(f"'{builtin}' is {_COMPUTE_INPUTS[builtin]}, not {type_}")
