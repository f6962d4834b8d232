"""How deep a module is, which decides how much of Python's stack a walk over it needs."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, TypeVar, cast

from shaderir.core.headroom import LARGE_MODULE, Headroom
from shaderir.core.types import Array, Pointer, Struct, Type
from shaderir.ir.instructions import Call
from shaderir.ir.usage import callees_first
from shaderir.ir.values import Block, Function, Module

_F = TypeVar("_F", bound=Callable[..., Any])


def walks_module(function: _F) -> _F:
    """Gives headroom to a function whose first argument is a module."""

    @wraps(function)
    def with_headroom(module: Module, *arguments: Any, **options: Any) -> Any:
        try:
            headroom = headroom_for(module)
        except (AttributeError, TypeError):  # It is no module, or a broken one: the function will say which.
            headroom = Headroom()
        with headroom:
            return function(module, *arguments, **options)

    return cast(_F, with_headroom)


def headroom_for(module: Module) -> Headroom:
    """Room to recurse through the module's blocks, and at the deepest of them through its types."""
    types = {function.return_type for function in module.functions}
    blocks = [module.root, *[function.body for function in module.functions]]
    levels = size = 0
    while blocks:
        levels += 1
        inner: list[Block] = []
        for block in blocks:
            for parameter in block.parameters:
                types.add(parameter.type)
            inst = block.first
            while inst is not None:
                size += 1
                types.add(inst.type)
                for operand in inst.operands:
                    types.add(operand.type)
                if inst.blocks:
                    inner += inst.blocks
                    types.update([result.type for result in inst.results])
                inst = inst.next
        blocks = inner
    return Headroom(levels + _depth_of(types), large=size > LARGE_MODULE)


def depth_through_calls(entry: Function) -> int:
    """The most blocks that are open at once while the function runs, those of its callees included."""
    depths: dict[Function, int] = {}
    for function in callees_first([entry]):
        blocks, level, deepest = [function.body], 0, 0
        while blocks:
            level += 1
            inside = [inst for block in blocks for inst in block]
            below = max([depths[inst.callee] for inst in inside if isinstance(inst, Call)], default=0)
            deepest = max(deepest, level + below)
            blocks = [block for inst in inside for block in inst.blocks]
        depths[function] = deepest
    return depths[entry]


def _depth_of(types: set[Type]) -> int:
    depth = 0
    while types := {inner for type_ in types for inner in _directly_inside(type_)}:
        depth += 1
    return depth


def _directly_inside(type_: Type) -> Iterable[Type]:
    if isinstance(type_, Struct):
        return [member.type for member in type_.members]
    if isinstance(type_, Array):
        return [type_.element]
    return [type_.store] if isinstance(type_, Pointer) else []
