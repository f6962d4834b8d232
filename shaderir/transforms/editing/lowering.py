"""What the lowering passes share."""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache

from shaderir import ir
from shaderir.core.diagnostics import CompileError, Span
from shaderir.core.types import (
    INTEGERS,
    U32,
    VOID,
    Array,
    Attribute,
    Pointer,
    Struct,
    Type,
    component_of,
    element_count,
    parts_of,
    with_scalar,
)


def unsigned(b: ir.Builder, value: ir.Value) -> ir.Value:
    """The same bits as unsigned integers of the same width. A constant scalar stays a constant."""
    scalar = component_of(value.type).unsigned
    if isinstance(value, ir.Constant) and value.type in INTEGERS:
        return ir.Constant.of(scalar, value.value % 2**scalar.bits)
    return b.bitcast(with_scalar(value.type, scalar), value)


def fixed(extent: int | str | None, span: Span | None = None) -> int:
    if not isinstance(extent, int):
        raise CompileError.at(span, "a size here depends on an override: run 'substitute-overrides' first")
    return extent


@lru_cache(maxsize=4096)
def holds_array(type_: Type) -> bool:
    return any(isinstance(part, Array) for part in parts_of(type_))


def entry_input(b: ir.Builder, entry: ir.Function, builtin: str, type_: Type) -> ir.Value:
    """A builtin input's value. It becomes a new parameter unless the entry point already takes it."""
    attributes = (Attribute("builtin", (builtin,)),)
    for parameter in entry.parameters:
        if parameter.attributes == attributes:
            return parameter
        if isinstance(parameter.type, Struct):
            for index, member in enumerate(parameter.type.members):
                if member.attributes == attributes:
                    return b.access(parameter, index)
    return entry.body.add_parameter(ir.Parameter(type_, builtin, attributes))


def add_helper(
    module: ir.Module, name: str, parameters: dict[str, Type], result: Type = VOID
) -> tuple[ir.Function, ir.Builder]:
    """Adds an empty function to the module, and gives it with a builder in it.

    A pass that takes composites apart makes one helper for each type. Written inline, the code for structs
    in structs would grow exponentially.
    """
    function = ir.Function(name, [ir.Parameter(type_, key) for key, type_ in parameters.items()], result)
    module.functions.append(function)
    return function, ir.Builder(function.body)


def type_label(type_: Type) -> str:
    """A word for a helper's name."""
    if isinstance(type_, Struct):
        return type_.name
    return "array" if isinstance(type_, Array) else str(type_).partition("<")[0]


def assemble(b: ir.Builder, type_: Type, part: Callable[[ir.Value], ir.Value]) -> ir.Value:
    """A composite from `part(index)` for each index. An array is filled in a loop, whatever its size."""
    if not isinstance(type_, Array):
        return b.construct(type_, [part(index) for index in each_index(b, type_)])
    result = b.var(type_, name="result")
    result.unzeroed = True
    for index in each_index(b, type_):
        value = part(index)
        b.store(b.access(result, index), value)
    return b.load(result)


def each_index(b: ir.Builder, type_: Type) -> Iterator[ir.Value]:
    """Yields each index of a composite as a constant.

    For an array it yields just once: the counter of a new loop, inside which `b` builds until the next step.
    """
    if isinstance(type_, Array):
        with b.for_range(0, fixed(type_.count)) as index:
            yield index
    else:
        yield from (ir.Constant.of(U32, index) for index in range(element_count(type_) or 0))


def split_stores(module: ir.Module, is_split: Callable[[ir.Value], bool]) -> None:
    """Replaces each store to a place that `is_split` with stores to its elements, at any depth."""

    @cache
    def helper(pointer: Pointer) -> ir.Function:
        stored = pointer.store
        function, b = add_helper(module, f"store_{type_label(stored)}", {"place": pointer, "value": stored})
        for index in each_index(b, stored):
            store(b, *[b.access(parameter, index) for parameter in function.parameters])
        b.return_()
        return function

    def store(b: ir.Builder, place: ir.Value, value: ir.Value) -> None:
        if is_split(place):
            b.call(helper(place.type), place, value)
        else:
            b.store(place, value)

    for inst in module.walk():
        if isinstance(inst, ir.Store) and is_split(inst.pointer):
            store(ir.Builder.before(inst), inst.pointer, inst.value)
            inst.erase()
