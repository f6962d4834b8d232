"""Making composite values and taking them apart."""

from functools import partial

from shaderir import ir
from shaderir.core.types import (
    U32,
    Array,
    Matrix,
    Scalar,
    Struct,
    SubgroupMatrix,
    Type,
    Vector,
    element_count,
    element_type,
    with_scalar,
)
from shaderir.ir import Builder, IRError, Op, Value
from shaderir.spirv_read.scope import Globals, Scope, gives_value, position, reads

_UNDEFINED_COMPONENT = 0xFFFF_FFFF
_MOST_REBUILT = 16  # Elements. A longer composite gets a new element through a variable.


def element_of(b: Builder, composite: Value, index: int) -> Value:
    type_ = composite.type
    if isinstance(type_, SubgroupMatrix):
        return b.builtin("__subgroupMatrixExtract", composite, position(index))
    if isinstance(type_, Array) and isinstance(type_.count, str):
        return b.access(composite, unchecked_index(b, position(index)))
    count = element_count(type_) or 0
    if index >= count:
        raise IRError(f"{type_} has no element {index}")
    if isinstance(composite, ir.Constant):
        return composite.element(index)
    if (
        isinstance(composite, ir.Construct)
        and len(composite.operands) == count
        and b.block is composite.block
    ):
        return composite.operands[index]
    return b.access(composite, position(index))


def unchecked_index(b: Builder, index: Value) -> Value:
    """An index into an array that an override sizes. In SPIR-V it may be too large if it is never reached."""
    return b.let(None, index) if isinstance(index, ir.Constant) and index.value else index


@gives_value("CompositeExtract")
def _extract(s: Scope, result: Type, composite: int, *indices: int) -> Value:
    value = s.value(composite)
    for index in indices:
        value = element_of(s.b, value, index)
    return value


@gives_value("CompositeInsert")
def _insert(s: Scope, result: Type, part: int, composite: int, *indices: int) -> Value:
    levels = [s.value(composite)]
    for index in indices[:-1]:
        levels.append(element_of(s.b, levels[-1], index))
    value = s.value(part)
    for whole, index in zip(reversed(levels), reversed(indices), strict=False):
        value = _with_element(s.b, whole, index, value)
    return value


def _with_element(b: Builder, whole: Value, index: int, part: Value) -> Value:
    if isinstance(whole.type, SubgroupMatrix):
        return b.builtin("__subgroupMatrixInsert", whole, position(index), part)
    count = element_count(whole.type)
    if count and index >= count:
        raise IRError(f"{whole.type} has no element {index}")
    if count and count <= _MOST_REBUILT:
        return b.construct(
            whole.type, [part if i == index else element_of(b, whole, i) for i in range(count)]
        )
    copy = b.var(whole.type, whole)
    b.store(b.access(copy, position(index) if count else unchecked_index(b, position(index))), part)
    return b.load(copy)


@gives_value("CompositeConstruct")
def _construct(s: Scope, result: Type, *parts: int) -> Value:
    if not parts and isinstance(result, Struct):
        return s.b.construct(result, [0])  # An empty struct has one member in the IR.
    return s.b.construct(result, [s.value(part) for part in parts])


def _vector(s: Scope, id_: int) -> tuple[Value, Vector]:
    value = s.value(id_)
    if not isinstance(value.type, Vector):
        raise IRError(f"%{id_} is {value.type}, not a vector")
    return value, value.type


@gives_value("VectorShuffle")
def _shuffle(s: Scope, result: Type, first_id: int, second_id: int, *chosen: int) -> Value:
    (first, type_), (second, _) = _vector(s, first_id), _vector(s, second_id)
    components = [0 if component == _UNDEFINED_COMPONENT else component for component in chosen]
    if all(component < type_.size for component in components):
        return s.b.swizzle(first, components)
    if all(component >= type_.size for component in components):
        return s.b.swizzle(second, [component - type_.size for component in components])
    parts = [
        element_of(s.b, first, component)
        if component < type_.size
        else element_of(s.b, second, component - type_.size)
        for component in components
    ]
    return s.b.construct(result, parts)


@gives_value("VectorExtractDynamic")
def _extract_dynamic(s: Scope, result: Type, vector: int, index: int) -> Value:
    return s.b.access(_vector(s, vector)[0], s.index(index))


@gives_value("VectorInsertDynamic")
def _insert_dynamic(s: Scope, result: Type, vector_id: int, component: int, index: int) -> Value:
    b, (vector, type_) = s.b, _vector(s, vector_id)
    positions = ir.Constant.of(with_scalar(type_, U32), range(type_.size))
    is_chosen = b.binary(Op.EQ, b.splat(s.word(index), type_), positions)
    return b.select(is_chosen, b.splat(s.value(component), type_), vector)


@gives_value("Select")
def _select(s: Scope, result: Type, condition: int, if_true: int, if_false: int) -> Value:
    b, test, choices = s.b, s.value(condition), (s.value(if_true), s.value(if_false))
    if isinstance(result, Scalar | Vector):
        return b.select(test, *choices)
    if any(choice.type is not result for choice in choices):
        raise IRError(f"both choices must be {result}")
    branch = b.if_(test, [result])
    for block, choice in zip(branch.blocks, choices, strict=True):
        Builder(block, span=b.span).yield_(choice)
    return branch.results[0]


@reads("CopyObject")
def _copy(s: Scope, type_id: int, id_: int, operand: int) -> None:
    if s.is_pointer(operand):
        s.places[id_] = s.place(operand)
    elif s.is_handle(operand):
        s.handles[id_] = s.handle(operand)
    else:
        s.define(id_, s.types.value_type(type_id), s.value(operand))


@gives_value("CopyLogical")
def _copy_logical(s: Scope, result: Type, operand: int) -> Value:
    return relaid(s.globals, s.b, s.value(operand), result)


def relaid(globals_: Globals, b: Builder, value: Value, type_: Type) -> Value:
    """The same elements in a type with other names or another layout."""
    if value.type is type_:
        return value
    if _outline(value.type) is None or _outline(value.type) != _outline(type_):
        raise IRError(f"{value.type} is used as {type_}")
    name = (
        f"to_{type_.name}"
        if isinstance(type_, Struct)
        else "to_matrix"
        if isinstance(type_, Matrix)
        else "to_array"
    )
    return b.call(globals_.helper(name, [value.type], type_, partial(_copy_elements, globals_, type_)), value)


def _outline(type_: Type) -> tuple[object, ...] | None:
    """What two types must share for one to be copied to the other."""
    match type_:
        case Matrix(element, columns, rows):
            return element, columns, rows
        case Array(Vector(element, size), count, matrix=str(order)):
            return (element, size, count) if order == "rows" else (element, count, size)
        case Array(count=int() | str() as count):
            return Array, count
        case Struct(members=members):
            return Struct, len(members)
    return None


def _copy_elements(globals_: Globals, target: Type, b: Builder, value: Value) -> Value:
    if isinstance(target, Array) and not target.matrix:
        copy = b.var(target, name="copy")
        copy.unzeroed = True
        with b.for_range(0, _length(globals_, b, target)) as index:
            b.store(b.access(copy, index), relaid(globals_, b, b.access(value, index), target.element))
        return b.load(copy)
    parts = [element_of(b, value, index) for index in range(element_count(value.type) or 0)]
    if _is_by_rows(target) != _is_by_rows(value.type):
        crosswise = [
            [element_of(b, part, index) for part in parts] for index in range(element_count(target) or 0)
        ]
        return b.construct(target, [b.construct(element_type(target), line) for line in crosswise])
    return b.construct(
        target, [relaid(globals_, b, part, element_type(target, i)) for i, part in enumerate(parts)]
    )


def _is_by_rows(type_: Type) -> bool:
    return isinstance(type_, Array) and type_.matrix == "rows"


def _length(globals_: Globals, b: Builder, array: Array) -> Value:
    if isinstance(array.count, int):
        return position(array.count)
    return b.bitcast(U32, globals_.sizes[str(array.count)])
