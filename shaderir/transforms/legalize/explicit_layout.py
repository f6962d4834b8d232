"""Vulkan wants offsets and strides on the types in buffers, and forbids them in workgroup memory."""

from dataclasses import replace
from functools import cache, lru_cache

from shaderir import ir
from shaderir.core.types import Array, Pointer, Struct, Type, element_type
from shaderir.ir.usage import defined_values
from shaderir.transforms.editing.lowering import add_helper, assemble, type_label
from shaderir.transforms.registry import transform


@transform("explicit-layout")
def explicit_layout(module: ir.Module) -> None:
    """Gives arrays and structs in buffers laid-out twins, and converts on whole loads and stores."""

    @cache
    def helper(source: Type, target: Type) -> ir.Function:
        verb = "lay_out" if target is _laid_out(target) else "plain"
        function, b = add_helper(module, f"{verb}_{type_label(target)}", {"value": source}, target)

        def part(index: ir.Value) -> ir.Value:
            wanted = element_type(target, index.value if isinstance(index, ir.Constant) else 0)
            return convert(b, b.access(function.parameters[0], index), wanted)

        b.return_(assemble(b, target, part))
        return function

    def convert(b: ir.Builder, value: ir.Value, target: Type) -> ir.Value:
        if value.type is target:
            return value
        if isinstance(value, ir.Constant):
            return ir.Constant(target, value.data)
        return b.call(helper(value.type, target), value)

    for pointer in defined_values(module):
        if not isinstance(pointer.type, Pointer) or not pointer.type.space.host_shared:
            continue
        plain = pointer.type.store
        twin = _laid_out(plain)
        if twin is plain:
            continue
        pointer.type = pointer.type.to(twin)
        for user in pointer.users:
            b = ir.Builder.before(user)
            if isinstance(user, ir.Load):
                user.replace_with(convert(b, b.load(pointer), plain))
            elif isinstance(user, ir.Store):
                user.set_operand(1, convert(b, user.value, twin))


@lru_cache(maxsize=4096)
def _laid_out(type_: Type) -> Type:
    if isinstance(type_, Array):
        return replace(type_, element=_laid_out(type_.element), laid_out=True)
    if isinstance(type_, Struct):
        members = [member._replace(type=_laid_out(member.type)) for member in type_.members]
        return replace(type_, members=tuple(members), laid_out=True)
    return type_
