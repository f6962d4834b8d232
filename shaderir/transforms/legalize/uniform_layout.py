"""Vulkan's uniform buffers round strides and struct alignments up to 16 bytes; WGSL's need not.

The common case is a matrix with two rows, whose columns are 8 bytes apart. With `standard_layout`, for a
device that has uniformBufferStandardLayout, WGSL's layouts are left as they are.
"""

from functools import cache

from shaderir import ir
from shaderir.core.diagnostics import CompileError
from shaderir.core.layout import round_up, size_of, stride_of, struct_layout
from shaderir.core.types import (
    U32,
    Array,
    Scalar,
    Space,
    Struct,
    Type,
    Vector,
    element_type,
    parts_of,
)
from shaderir.ir import Op
from shaderir.spirv_format.block_layout import has_extended_layout, needs_scalar_layout
from shaderir.transforms.budget import LoweringLimit
from shaderir.transforms.editing.lowering import add_helper, assemble, type_label, unsigned
from shaderir.transforms.registry import transform


@transform("uniform-layout")
def uniform_layout(module: ir.Module, standard_layout: bool = False) -> None:
    """Reads a uniform that breaks Vulkan's layout rules as an array of vec4<u32>, by byte offsets."""
    uniforms = [inst for inst in module.root if isinstance(inst, ir.Var) and inst.type.space is Space.UNIFORM]
    if unsuited := [var for var in uniforms if not _suits_vulkan(var.type.store, standard_layout)]:
        limit = LoweringLimit(module, "loads of whole uniforms")  # Each uniform needs helpers of its own.
        for var in unsuited:
            _read_as_words(module, var, limit)


def _suits_vulkan(type_: Type, standard_layout: bool) -> bool:
    if has_extended_layout(type_):
        return True
    # Reading words also spares a device the storage features of narrow scalars.
    is_narrow = any(isinstance(part, Scalar) and part.bits < 32 for part in parts_of(type_))
    return standard_layout and not is_narrow and not needs_scalar_layout(type_)


def _read_as_words(module: ir.Module, var: ir.Var, limit: LoweringLimit) -> None:
    unbuilt: list[tuple[ir.Function, ir.Builder]] = []  # Filled last, so that deep types cost no stack.

    @cache
    def helper(type_: Type) -> ir.Function:
        function, b = add_helper(module, f"load_{type_label(type_)}", {"offset": U32}, type_)
        unbuilt.append((function, b))
        return function

    def read_parts(b: ir.Builder, type_: Type, offset: ir.Value) -> ir.Value:
        return assemble(b, type_, lambda index: read(b, *_step(b, type_, offset, index)))

    def read(b: ir.Builder, type_: Type, offset: ir.Value) -> ir.Value:
        if isinstance(type_, Array | Struct):
            return b.call(helper(type_), offset)
        if not isinstance(type_, Scalar):
            return read_parts(b, type_, offset)
        row = _bits(b, offset, 4)
        word = b.load(b.access(var, row, column := _bits(b, offset, 2, 3)))
        if type_.bits == 64:
            high = b.load(b.access(var, row, b.binary(Op.OR, column, 1)))
            return b.bitcast(type_, b.construct(Vector(U32, 2), [word, high]))
        if type_.bits == 32:
            return b.bitcast(type_, word)
        parts = Vector(type_, 32 // type_.bits)  # The low bits of the offset choose among them.
        return b.access(b.bitcast(parts, word), _bits(b, offset, size_of(type_) - 1, parts.size - 1))

    def rewrite_users(users: list[ir.Instruction], type_: Type, offset: ir.Value) -> None:
        for user in users:
            b = ir.Builder.before(user)
            if isinstance(user, ir.Load):
                user.replace_with(read(b, type_, offset))
            elif isinstance(user, ir.Access | ir.Let):
                place = type_, offset
                for index in user.operands[1:]:
                    place = _step(b, *place, index)
                rewrite_users(user.users, *place)
                user.erase()
            elif isinstance(user, ir.Mention):
                user.set_operand(0, var)
            else:
                raise CompileError.at(user.span, "this passes a uniform on: run 'pointer-arguments' first")

    declared = var.type.store
    var.type = var.type.to(Array(Vector(U32, 4), round_up(size_of(declared), 16) // 16))
    rewrite_users(var.users, declared, ir.Constant.of(U32, 0))
    for function, b in unbuilt:  # Each may add more to the list.
        b.return_(read_parts(b, function.return_type, function.parameters[0]))
        limit.count(function, var.span)


def _step(b: ir.Builder, type_: Type, offset: ir.Value, index: ir.Value) -> tuple[Type, ir.Value]:
    """The type and offset of an element."""
    if not isinstance(index, ir.Constant):
        distance = b.binary(Op.MUL, unsigned(b, index), stride_of(type_))
        return element_type(type_), b.binary(Op.ADD, offset, distance)
    position = index.value
    if isinstance(type_, Struct):
        ahead = struct_layout(type_).offsets[position]
    else:
        ahead = position * stride_of(type_)
    if isinstance(offset, ir.Constant):
        offset = ir.Constant.of(U32, (offset.value + ahead) % 2**32)
    elif ahead:
        offset = b.binary(Op.ADD, offset, ahead % 2**32)
    return element_type(type_, position), offset


def _bits(b: ir.Builder, value: ir.Value, shift: int, mask: int | None = None) -> ir.Value:
    """`(value >> shift) & mask`, worked out now if the value is a constant."""
    if isinstance(value, ir.Constant):
        return ir.Constant.of(U32, (value.value >> shift) & (-1 if mask is None else mask))
    shifted = b.binary(Op.SHR, value, shift)
    return shifted if mask is None else b.binary(Op.AND, shifted, mask)
