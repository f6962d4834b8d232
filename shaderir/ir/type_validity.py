"""Which types exist."""

from shaderir.core.layout import align_of, size_of
from shaderir.core.types import (
    F16,
    F32,
    I32,
    U32,
    Array,
    Atomic,
    Matrix,
    Member,
    Pointer,
    Scalar,
    Space,
    Struct,
    SubgroupMatrix,
    Type,
    Vector,
    Void,
)
from shaderir.ir.values import IRError

MAX_SUBGROUP_MATRIX_SIDE = 1024
MAX_TYPE_BYTES = 2**32 - 1


def check_type(type_: Type) -> None:
    """Raises IRError unless the type is well formed, given that the types inside it are."""
    if fault := _fault(type_):
        raise IRError(f"{type_} is not a valid type: {fault}")


def _fault(type_: Type) -> str | None:
    match type_:
        case Scalar(is_abstract=True):
            return "no abstract type reaches the IR"
        case Vector(size=size) if not 2 <= size <= 4:
            return "a vector has two to four components"
        case Matrix(element) if element not in (F32, F16):
            return "a matrix holds f32 or f16"
        case Atomic(element) if element not in (I32, U32):
            return "an atomic holds i32 or u32"
        case SubgroupMatrix(_, element, columns, rows):
            if element not in (F32, F16, I32, U32) or max(columns, rows) > MAX_SUBGROUP_MATRIX_SIDE:
                return f"it holds numbers, in at most {MAX_SUBGROUP_MATRIX_SIDE} rows and columns"
        case Pointer(space, store, access):
            if isinstance(store, Pointer | Void):
                return f"nothing points to {store}"
            if space is not Space.STORAGE and access is not space.default_access:
                return f"the {space} space is {space.default_access}"
        case Array(element, count):
            if not _has_fixed_size(element):
                return "an array's elements have a fixed size"
            if isinstance(count, int) and not 0 < size_of(type_) <= MAX_TYPE_BYTES:
                return "an array has at least one element, and is smaller than 4 GiB"
        case Struct(members=members):
            if not members or len(type_.indices) != len(members):
                return "a struct has members, each with a name of its own"
            for member in members:
                if fault := _member_fault(member, member is members[-1]):
                    return f"the member '{member.name}' {fault}"
            if size_of(type_) > MAX_TYPE_BYTES:
                return "a struct is smaller than 4 GiB"
    return None


def _member_fault(member: Member, last: bool) -> str | None:
    runtime_sized = isinstance(member.type, Array) and member.type.count is None
    if not (_has_fixed_size(member.type) or (last and runtime_sized)):
        return "needs a fixed size: only the last may be a runtime-sized array"
    if member.align is not None and (member.align.bit_count() != 1 or member.align % align_of(member.type)):
        return f"needs an @align that is a power of two, and at least {align_of(member.type)}"
    if member.size is not None and member.size < size_of(member.type):
        return f"needs a @size of at least {size_of(member.type)}"
    return None


def _has_fixed_size(type_: Type) -> bool:
    if isinstance(type_, Struct):
        type_ = type_.members[-1].type
    return isinstance(type_.count, int) if isinstance(type_, Array) else not isinstance(type_, Pointer | Void)
