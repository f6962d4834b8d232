"""Vulkan cannot bind an empty array. A shader that gets a stand-in must be told that it has no elements."""

from shaderir import ir
from shaderir.core.errors import ArgumentError
from shaderir.core.types import U32, Pointer
from shaderir.transforms.registry import transform


@transform("empty-array")
def empty_array(module: ir.Module, *, group: int = 0, binding: int = 0) -> None:
    """Makes `arrayLength` give 0 for the buffer at that group and binding.

    Functions that take a pointer into it must have been inlined. Run bounds-checks afterwards, so that
    indices are still clamped to the stand-in.
    """
    pointers: list[ir.Value] = [
        x for x in module.root if isinstance(x, ir.Var) and (x.group, x.binding) == (group, binding)
    ]
    for pointer in pointers:
        for user, _ in list(pointer.uses):
            if isinstance(user, ir.Let | ir.Access) and isinstance(user.type, Pointer):
                pointers.append(user)
            elif isinstance(user, ir.Builtin) and user.builtin == "arrayLength":
                user.replace_with(ir.Constant.of(U32, 0))
            elif isinstance(user, ir.Call):
                raise ArgumentError("empty-array: a function takes a pointer to the array; inline it first")
