"""Local variables, pointers, loads and stores."""

from shaderir.core.types import (
    I32,
    U32,
    AccessMode,
    Array,
    Matrix,
    Pointer,
    Space,
    Struct,
    SubgroupMatrix,
    Type,
    Vector,
    element_type,
)
from shaderir.ir import IRError, Value
from shaderir.spirv_format.grammar import enumerant
from shaderir.spirv_read.composites import element_of, relaid, unchecked_index
from shaderir.spirv_read.constants import zero
from shaderir.spirv_read.scope import Place, Scope, gives_value, position, reads
from shaderir.spirv_read.types import VARIABLE_POINTERS

_VOLATILE = enumerant("MemoryAccess", "Volatile")


@reads("Variable")
def _variable(s: Scope, type_id: int, id_: int, storage_class: int, initializer: int | None = None) -> None:
    stored = s.types.value_type(s.types.pointer(type_id).pointee)
    first = None if initializer is None else s.value(initializer)
    var = s.prologue.var(stored, name=s.globals.sections.names.get(id_) or None)
    var.span = s.b.span
    # A variable's first value is undefined. Zero will do, but for an array it would cost time.
    var.unzeroed = isinstance(stored, Array)
    if first:
        s.b.store(var, first)
    s.places[id_] = Place(var, stored)


@gives_value("Undef")
def _undefined(s: Scope, result: Type) -> Value:
    return zero(result)


@reads("AccessChain", "InBoundsAccessChain")
def _access_chain(s: Scope, type_id: int, id_: int, base: int, *indices: int) -> None:
    if not indices and s.is_handle(base):
        s.handles[id_] = s.handle(base)
        return
    place = s.place(base)
    for index in indices:
        place = _step(s, place, index)
    s.places[id_] = place


def _step(s: Scope, place: Place, index: int) -> Place:
    root, type_, path, part, wrapped = place
    if wrapped:
        return Place(root, type_)
    if isinstance(type_, Struct):
        member = s.number(index)
        if not 0 <= member < len(type_.members):
            raise IRError(f"{type_} has no member {member}")
        return Place(root, type_.members[member].type, (*path, position(member)))
    is_by_rows = isinstance(type_, Array) and type_.matrix == "rows"
    if part is None and (is_by_rows or isinstance(type_, SubgroupMatrix)):
        return Place(root, type_, path, index)
    if part is not None and is_by_rows:
        return Place(root, element_type(element_type(type_)), (*path, index, part))
    if not isinstance(type_, Array | Matrix | Vector):
        raise IRError(f"{type_} cannot be indexed")
    return Place(root, element_type(type_), (*path, index))


@reads("PtrAccessChain", "PtrEqual", "PtrNotEqual", "PtrDiff")
def _pointer_arithmetic(s: Scope, *operands: int) -> None:
    raise IRError(VARIABLE_POINTERS)


def pointer_to(s: Scope, place: Place) -> Value:
    if place.part is not None or place.wrapped:
        raise IRError("this pointer can only be indexed, loaded from and stored to")
    if not place.path:
        return place.root
    assert isinstance(place.root.type, Pointer)
    current, indices = place.root.type.store, []
    for step in place.path:
        index = s.index(step) if isinstance(step, int) else step
        if isinstance(current, Array) and isinstance(current.count, str):
            index = unchecked_index(s.b, index)
        indices.append(index)
        current = element_type(current, 0 if isinstance(step, int) else step.value)
    return s.b.access(place.root, *indices)


def is_writable(place: Place) -> bool:
    return isinstance(place.root.type, Pointer) and place.root.type.access is AccessMode.READ_WRITE


def _is_volatile(s: Scope, place: Place, access: tuple[int, ...]) -> bool:
    """A volatile word is read and written atomically, so that no pass takes it to be unchanged."""
    is_marked = place.root in s.globals.volatile or bool(access and access[0] & _VOLATILE)
    if not (is_marked and place.type in (I32, U32) and is_writable(place)):
        return False
    return isinstance(place.root.type, Pointer) and place.root.type.space in (Space.STORAGE, Space.WORKGROUP)


def _rows(s: Scope, place: Place) -> list[Value]:
    """The pointers to a column's components, in a matrix that is stored by rows."""
    assert isinstance(place.type, Array) and isinstance(place.type.count, int) and place.part is not None
    matrix, column = pointer_to(s, place._replace(part=None)), s.index(place.part)
    return [s.b.access(matrix, position(row), column) for row in range(place.type.count)]


def load(s: Scope, place: Place, type_: Type) -> Value:
    b = s.b
    if place.part is None:
        return relaid(s.globals, b, b.load(pointer_to(s, place)), type_)
    if isinstance(place.type, SubgroupMatrix):
        matrix = b.load(pointer_to(s, place._replace(part=None)))
        return b.builtin("__subgroupMatrixExtract", matrix, s.word(place.part))
    return b.construct(type_, [b.load(component) for component in _rows(s, place)])


def store(s: Scope, place: Place, value: Value) -> None:
    b = s.b
    if place.part is None:
        b.store(pointer_to(s, place), relaid(s.globals, b, value, place.type))
    elif isinstance(place.type, SubgroupMatrix):
        matrix = pointer_to(s, place._replace(part=None))
        b.store(matrix, b.builtin("__subgroupMatrixInsert", b.load(matrix), s.word(place.part), value))
    else:
        for row, component in enumerate(_rows(s, place)):
            b.store(component, element_of(b, value, row))


@reads("Load")
def _load(s: Scope, type_id: int, id_: int, pointer: int, *access: int) -> None:
    if s.is_handle(pointer):
        s.handles[id_] = s.handle(pointer)
        return
    place, type_ = s.place(pointer), s.types.value_type(type_id)
    if _is_volatile(s, place, access):
        s.define(id_, type_, s.b.builtin("atomicLoad", pointer_to(s, place), template=(place.type,)))
    else:
        s.define(id_, type_, load(s, place, type_))


@reads("Store")
def _store(s: Scope, pointer: int, value: int, *access: int) -> None:
    place = s.place(pointer)
    if _is_volatile(s, place, access):
        s.b.builtin("atomicStore", pointer_to(s, place), s.value(value), template=(place.type,))
    else:
        store(s, place, s.value(value))


@reads("CopyMemory")
def _copy_memory(s: Scope, target: int, source: int, *access: int) -> None:
    pointee = s.types.pointer(s.globals.sections.type_of(source)).pointee
    store(s, s.place(target), load(s, s.place(source), s.types.value_type(pointee)))


@gives_value("ArrayLength")
def _array_length(s: Scope, result: Type, block: int, member: int) -> Value:
    place = s.place(block)
    array = place.root if place.wrapped else s.b.access(pointer_to(s, place), position(member))
    return s.convert(s.b.builtin("arrayLength", array), result)


@reads("Nop", "AssumeTrueKHR")
def _nothing(s: Scope, *hints: int) -> None:
    pass


@gives_value("ExpectKHR")
def _expected(s: Scope, result: Type, value: int, likely: int) -> Value:
    return s.value(value)
