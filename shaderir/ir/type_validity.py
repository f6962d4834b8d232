"""Which types exist in the IR. The tables and limits are those that the resolver uses."""

from dataclasses import replace

from shaderir.core import limits, traits
from shaderir.core.layout import align_of, scalar_align_of, size_of, used_size
from shaderir.core.texel_formats import STORAGE_FORMATS
from shaderir.core.types import (
    F32,
    TEXTURES,
    AccessMode,
    Array,
    Atomic,
    Matrix,
    Member,
    Pointer,
    Scalar,
    Space,
    Struct,
    SubgroupMatrix,
    Texture,
    TextureKind,
    Type,
    Vector,
    Void,
    is_handle,
    parts_of,
)
from shaderir.ir.values import IRError

# The IR may go a little deeper than WGSL, because passes wrap buffers in structs and matrices in arrays.
MAX_DEPTH = limits.TYPE_DEPTH + 4
TOO_DEEP = f"types nest more than {limits.TYPE_DEPTH} deep, which is the limit"
_NOUNS: dict[type[Type], str] = {Matrix: "a matrix", Atomic: "an atomic", SubgroupMatrix: "a subgroup matrix"}


def check_type(type_: Type, known: traits.Traits) -> None:
    """Raises IRError unless the type is well formed, given that the types inside it are."""
    if known.depth(type_) > MAX_DEPTH:
        raise IRError(TOO_DEEP)
    if fault := _fault(type_, known):
        raise IRError(f"{type_} is not a valid type: {fault}")


def _fault(type_: Type, known: traits.Traits) -> str | None:
    match type_:
        case Scalar(is_abstract=True):
            return "no abstract type reaches the IR"
        case Vector(size=size) if not 2 <= size <= 4:
            return "a vector has two to four components"
        case Matrix(element) | Atomic(element) | SubgroupMatrix(_, element) if (
            element not in traits.COMPONENTS[type(type_)]
        ):
            return f"{_NOUNS[type(type_)]} holds one of {', '.join(map(str, traits.COMPONENTS[type(type_)]))}"
        case Matrix(_, columns, rows) if not (2 <= columns <= 4 and 2 <= rows <= 4):
            return "a matrix has two to four columns and rows"
        case SubgroupMatrix(_, _, columns, rows) if max(columns, rows) > limits.SUBGROUP_MATRIX_SIDE:
            return f"it has at most {limits.SUBGROUP_MATRIX_SIDE} rows and columns"
        case Texture():
            return _texture_fault(type_)
        case Pointer():
            return _pointer_fault(type_, known)
        case Array(element, count):
            if is_handle(element):
                return "an array cannot hold textures or samplers"
            if isinstance(element, Void) or known[element] & traits.NOT_IN_ARRAYS & ~traits.ALLOWED_IN_IR:
                return "an array's elements have a fixed size"
            if isinstance(count, int) and not 0 < size_of(type_) <= limits.TYPE_SIZE:
                return "an array has at least one element, and is smaller than 4 GiB"
            return _array_layout_fault(type_)
        case Struct():
            return _struct_fault(type_, known)
    return None


def _texture_fault(texture: Texture) -> str | None:
    plain = texture  # With the defaults in place of what a template list gives.
    if texture.kind is TextureKind.STORAGE:
        plain = replace(texture, element=F32, format=None, access=AccessMode.READ)
    elif texture.kind is TextureKind.SAMPLED:
        plain = replace(texture, element=F32)
    if plain is not TEXTURES.get(texture.name):
        return "there is no such kind of texture"
    if texture.element not in traits.COMPONENTS[Texture]:
        return "a texture holds f32, i32 or u32"
    if texture.format is None:
        return None
    if texture.format not in STORAGE_FORMATS:
        return f"'{texture.format}' is not a format of storage textures"
    element = STORAGE_FORMATS[texture.format].element
    return None if texture.element is element else f"that format holds {element}, not {texture.element}"


def _pointer_fault(pointer: Pointer, known: traits.Traits) -> str | None:
    space, store = pointer.space, pointer.store
    if isinstance(store, Pointer | Void):
        return f"nothing points to {store}"
    if space is not Space.STORAGE and pointer.access is not space.default_access:
        return f"the {space} space is {space.default_access}"
    if pointer.access is AccessMode.WRITE:
        return "only a storage texture can be write-only"
    if space is Space.HANDLE and not is_handle(store):
        return "the handle space holds only textures and samplers"
    if obstacle := known.obstacle(store, traits.UNSTORABLE[space] & ~traits.ALLOWED_IN_IR):
        return f"that memory cannot hold {store}, which {obstacle}"
    if pointer.access is AccessMode.READ and known[store] & traits.ATOMIC:
        return "memory that holds atomics is read_write"
    if space is Space.WORKGROUP:
        for part in parts_of(store):
            if isinstance(part, Array | Struct) and part.laid_out:
                return f"that memory cannot hold {part}"
    return None


def _struct_fault(struct: Struct, known: traits.Traits) -> str | None:
    members = struct.members
    if not members or len(struct.indices) != len(members):
        return "a struct has members, each with a name of its own"
    if len(members) > limits.STRUCT_MEMBERS:
        return f"a struct has at most {limits.STRUCT_MEMBERS:,} members"
    for member in members:
        if fault := _member_fault(member, member is members[-1], known):
            return f"the member '{member.name}' {fault}"
    if size_of(struct) > limits.TYPE_SIZE:
        return "a struct is smaller than 4 GiB"
    return _offsets_fault(members) if any(member.offset is not None for member in members) else None


def _offsets_fault(members: tuple[Member, ...]) -> str | None:
    end = 0
    for member in sorted(members, key=lambda member: member.offset or 0):
        if member.offset is None or member.align or member.size:
            return "either every member has an @offset, and no @align or @size, or none has"
        if member.offset < end or member.offset % scalar_align_of(member.type):
            return f"the member '{member.name}' overlaps another, or is not aligned to its scalars"
        is_endless = isinstance(member.type, Array) and member.type.count is None
        end = limits.TYPE_SIZE + 1 if is_endless else member.offset + used_size(member.type)
    return None


def _array_layout_fault(array: Array) -> str | None:
    element, stride = array.element, array.stride
    if stride is not None and (stride < used_size(element) or stride % scalar_align_of(element)):
        return "a stride holds an element, and is a multiple of the size of its scalars"
    is_matrix = (
        array.matrix in ("rows", "columns") and isinstance(element, Vector) and array.count in (2, 3, 4)
    )
    if array.matrix is not None and not is_matrix:
        return "@matrix is 'rows' or 'columns', on two to four vectors"
    return None


def _member_fault(member: Member, is_last: bool, known: traits.Traits) -> str | None:
    if is_handle(member.type):
        return "cannot be a texture or a sampler"
    unwanted = traits.not_in_member(member.type) if is_last else traits.NOT_IN_ARRAYS
    if isinstance(member.type, Void) or known[member.type] & unwanted & ~traits.ALLOWED_IN_IR:
        return "needs a fixed size: only the last may be a runtime-sized array"
    if member.align is not None and (member.align.bit_count() != 1 or member.align % align_of(member.type)):
        return f"needs an @align that is a power of two, and at least {align_of(member.type)}"
    if member.size is not None and known[member.type] & traits.RUNTIME_ARRAY:
        return "is a runtime-sized array, which cannot have a @size"
    if member.size is not None and member.size < size_of(member.type):
        return f"needs a @size of at least {size_of(member.type)}"
    return None
