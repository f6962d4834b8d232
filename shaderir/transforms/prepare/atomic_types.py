"""SPIR-V's atomic instructions take plain integers. In WGSL the memory has an atomic type."""

from collections import defaultdict
from dataclasses import replace

from shaderir import ir
from shaderir.core.types import Array, Atomic, Pointer, Scalar, Space, Struct, Type, element_type, parts_of
from shaderir.ir.instructions import path_of, root_of
from shaderir.ir.type_rules import access_type
from shaderir.transforms.editing.lowering import assemble, each_index
from shaderir.transforms.legalize.pointer_arguments import pointer_arguments
from shaderir.transforms.registry import transform

# The way to a scalar: the index of each struct member, and None for each array.
_Path = tuple[int | None, ...]


@transform("atomic-types")
def atomic_types(module: ir.Module) -> None:
    """Gives an atomic type to the memory that atomics use, and makes its other accesses atomic too."""
    if not plain_atomics(module):
        return
    types = [parameter.type for function in module.functions for parameter in function.parameters]
    if any(isinstance(type_, Pointer) and type_.space in (Space.STORAGE, Space.WORKGROUP) for type_ in types):
        pointer_arguments(module)  # Then every pointer leads back to its variable.
    paths: dict[ir.Value, set[_Path]] = defaultdict(set)
    for inst in plain_atomics(module):
        if (path := _path_to(inst.operands[0])) is not None:
            paths[root_of(inst.operands[0])].add(path)
    for var, ways in paths.items():
        assert isinstance(var.type, Pointer)
        _retype(var, var.type.to(_with_atomics(var.type.store, ways)))


def plain_atomics(module: ir.Module) -> list[ir.Builtin]:
    calls = [inst for inst in module.walk() if isinstance(inst, ir.Builtin)]
    return [call for call in calls if call.builtin.startswith("atomic") and call.template]


def _path_to(pointer: ir.Value) -> _Path | None:
    """None for a component of a vector or a matrix, which cannot be an atomic."""
    root = root_of(pointer).type
    assert isinstance(root, Pointer)
    current, path = root.store, []
    for index in path_of(pointer):
        if not isinstance(current, Array | Struct):
            return None
        member = index.value if isinstance(current, Struct) and isinstance(index, ir.Constant) else None
        path.append(member)
        current = element_type(current, member or 0)
    return tuple(path)


def _with_atomics(type_: Type, paths: set[_Path]) -> Type:
    def inside(part: Type, step: int | None) -> Type:
        rests = {path[1:] for path in paths if path[0] == step}
        return _with_atomics(part, rests) if rests else part

    if isinstance(type_, Scalar):
        return Atomic(type_)
    if isinstance(type_, Array):
        return replace(type_, element=inside(type_.element, None))
    assert isinstance(type_, Struct)
    members = [member._replace(type=inside(member.type, index)) for index, member in enumerate(type_.members)]
    return replace(type_, members=tuple(members))


def _retype(var: ir.Value, type_: Type) -> None:
    pending = [(var, type_)]
    for pointer, new_type in pending:
        if new_type is pointer.type:
            continue
        pointer.type = new_type
        for user in pointer.users:
            if isinstance(user, ir.Access | ir.Let):
                pending.append(
                    (user, access_type(new_type, user.operands[1:]) if user.operands[1:] else new_type)
                )
            elif isinstance(user, ir.Load):
                user.replace_with(_load(ir.Builder.before(user), pointer, user.type))
            elif isinstance(user, ir.Store):
                _store(ir.Builder.before(user), pointer, user.value)
                user.erase()
            elif isinstance(user, ir.Builtin) and user.builtin.startswith("atomic"):
                user.template = ()


def _holds_atomics(pointer: ir.Value) -> bool:
    return any(isinstance(part, Atomic) for part in parts_of(pointer.type))


def _load(b: ir.Builder, pointer: ir.Value, plain: Type) -> ir.Value:
    if not _holds_atomics(pointer):
        return b.load(pointer)
    if isinstance(plain, Scalar):
        return b.builtin("atomicLoad", pointer)

    def part(index: ir.Value) -> ir.Value:
        member = index.value if isinstance(index, ir.Constant) else 0
        return _load(b, b.access(pointer, index), element_type(plain, member))

    return assemble(b, plain, part)


def _store(b: ir.Builder, pointer: ir.Value, value: ir.Value) -> None:
    if not _holds_atomics(pointer):
        b.store(pointer, value)
    elif isinstance(value.type, Scalar):
        b.builtin("atomicStore", pointer, value)
    else:
        for index in each_index(b, value.type):
            _store(b, b.access(pointer, index), b.access(value, index))
