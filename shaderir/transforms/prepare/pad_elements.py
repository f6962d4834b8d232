"""A buffer from SPIR-V may space its elements widely, as std140 does. WGSL needs a struct for that."""

from dataclasses import replace
from functools import lru_cache

from shaderir import ir
from shaderir.core import constants
from shaderir.core.layout import align_of, size_of
from shaderir.core.types import (
    U32,
    Array,
    Member,
    Pointer,
    Struct,
    Type,
    element_count,
    element_type,
    parts_of,
)
from shaderir.transforms.editing.retyping import retype
from shaderir.transforms.registry import transform


@transform("pad-elements")
def pad_elements(module: ir.Module) -> None:
    """Wraps each element of an array with a wide stride in a struct of that size. The bytes stay in place."""
    if not has_wide_strides(module):
        return
    longer_paths: dict[ir.Access, list[ir.Value]] = {}
    constructs: list[ir.Construct] = []
    for inst in module.walk():
        if isinstance(inst, ir.Access) and len(path := _path_through_padding(inst)) >= len(inst.operands):
            longer_paths[inst] = path
        elif isinstance(inst, ir.Construct) and _is_wide(inst.type):
            constructs.append(inst)
    for access, path in longer_paths.items():
        access.set_operands([access.base, *path])
    for inst in module.walk():
        for index, operand in enumerate(inst.operands):
            if isinstance(operand, ir.Constant) and _padded(operand.type) is not operand.type:
                inst.set_operand(index, _padded_constant(operand))
    retype(module, lambda type_, _: _padded(type_))
    for construct in constructs:
        b, wrapper = ir.Builder.before(construct), element_type(construct.type)
        for index, operand in enumerate(construct.operands):
            construct.set_operand(index, b.construct(wrapper, [operand]))


def has_wide_strides(module: ir.Module) -> bool:
    return any(
        _is_wide(part) for inst in module.root if isinstance(inst, ir.Var) for part in parts_of(inst.type)
    )


def _is_wide(type_: Type) -> bool:
    """A stride that is less than WGSL's own, or breaks the element's alignment, cannot come from padding."""
    if not isinstance(type_, Array) or type_.stride is None:
        return False
    return type_.stride >= size_of(type_.element) and type_.stride % align_of(type_.element) == 0


@lru_cache(maxsize=4096)
def _padded(type_: Type) -> Type:
    if isinstance(type_, Struct):
        return replace(type_, members=tuple(each._replace(type=_padded(each.type)) for each in type_.members))
    if not isinstance(type_, Array):
        return type_
    element = _padded(type_.element)
    if not _is_wide(type_):
        return replace(type_, element=element)
    return Array(Struct("Padded", (Member("value", element, size=type_.stride),)), type_.count)


def _path_through_padding(access: ir.Access) -> list[ir.Value]:
    current = access.base.type.store if isinstance(access.base.type, Pointer) else access.base.type
    path: list[ir.Value] = []
    for index in access.operands[1:]:
        path += [index, ir.Constant.of(U32, 0)] if _is_wide(current) else [index]
        current = element_type(current, index.value if isinstance(index, ir.Constant) else 0)
    return path


def _padded_constant(constant: ir.Constant) -> ir.Constant:
    type_ = _padded(constant.type)
    if type_ is constant.type:
        return constant
    if constant.data is None:
        return ir.Constant.zero(type_)
    parts = [_padded_constant(constant.element(index)).data for index in range(element_count(type_) or 0)]
    if _is_wide(constant.type):
        parts = [constants.compose(element_type(type_), [part]) for part in parts]
    return ir.Constant(type_, constants.compose(type_, parts))
