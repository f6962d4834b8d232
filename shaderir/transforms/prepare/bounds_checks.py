"""WGSL keeps every access inside its variable; Vulkan does not."""

from shaderir import ir
from shaderir.core.layout import size_of, stride_of
from shaderir.core.types import (
    U32,
    VOID,
    Array,
    Pointer,
    Struct,
    SubgroupMatrix,
    Type,
    element_count,
    element_type,
)
from shaderir.ir import Op
from shaderir.transforms.editing.lowering import fixed, unsigned
from shaderir.transforms.prepare import texture_bounds
from shaderir.transforms.registry import transform


@transform("bounds-checks")
def bounds_checks(module: ir.Module) -> None:
    """Clamps each index, and the address of each texel that is loaded, to its range.

    Texture stores, and subgroup-matrix loads and stores, that would leave their range are skipped.
    """
    overrides = {inst.name: inst for inst in module.root if isinstance(inst, ir.Override)}
    for function in module.functions:
        for inst in function.walk():
            if isinstance(inst, ir.Access):
                _clamp(inst, overrides)
            elif not isinstance(inst, ir.Builtin):
                continue
            elif inst.builtin in ("subgroupMatrixLoad", "subgroupMatrixStore"):
                _guard(inst, overrides)
            elif inst.builtin in ("textureLoad", "textureDimensions"):
                texture_bounds.clamp_address(inst)
            elif inst.builtin == "textureStore":
                texture_bounds.guard_store(inst)


_Overrides = dict[str | None, ir.Override]


def _length(
    b: ir.Builder, composite: Type, base: ir.Value, path: list[ir.Value], named: _Overrides
) -> ir.Value:
    match composite:
        case Array(count=None):
            return b.builtin("arrayLength", b.access(base, *path) if path else base)
        case Array(count=str(name)):
            return unsigned(b, named[name])
    return ir.Constant.of(U32, element_count(composite) or 0)


def _clamp(access: ir.Access, overrides: _Overrides) -> None:
    b, base = ir.Builder.before(access), access.base
    current = base.type.store if isinstance(base.type, Pointer) else base.type
    for depth, index in enumerate(access.indices):
        known = index.value if isinstance(index, ir.Constant) else None
        count = element_count(current)
        if known is None or not 0 <= known < (count or 1):
            if count is None:
                length = _length(b, current, base, access.indices[:depth], overrides)
                last: ir.Value = b.binary(Op.SUB, length, 1)
            else:
                last = ir.Constant.of(U32, count - 1)
            is_surely_outside = count is not None and known is not None
            clamped = last if is_surely_outside else b.builtin("min", unsigned(b, index), last)
            access.set_operand(depth + 1, clamped)
        current = element_type(current, known if known and isinstance(current, Struct) else 0)


def _guard(inst: ir.Builtin, overrides: _Overrides) -> None:
    """Puts a subgroup matrix's load or store behind a test that all of it lies inside the array.

    The test depends only on the operands, so it is as uniform as they are. It subtracts and divides where
    one would expect sums and products, because those could overflow.
    """
    b = ir.Builder.before(inst)
    pointer, offset, stride = inst.operands[0], unsigned(b, inst.operands[1]), unsigned(b, inst.operands[-1])
    matrix = inst.operands[2].type if inst.type is VOID else inst.type
    assert isinstance(matrix, SubgroupMatrix) and isinstance(pointer.type, Pointer)
    for side in matrix.sides:
        fixed(side, inst.span)
    by_rows = "row_major" in inst.template
    lines, line = (matrix.rows, matrix.columns) if by_rows else (matrix.columns, matrix.rows)
    line_elements = -(-line * size_of(matrix.element) // stride_of(pointer.type.store))
    length = b.let(None, _length(b, pointer.type.store, pointer, [], overrides))
    room = b.binary(Op.SUB, length, b.builtin("min", offset, length))
    inside = b.binary(Op.GE, room, line_elements)
    if lines > 1:
        widest = b.binary(Op.DIV, b.binary(Op.SUB, room, line_elements), lines - 1)
        inside = b.binary(Op.AND, inside, b.binary(Op.LE, stride, widest))
    values = [] if inst.type is VOID else [inst]
    branch = b.if_(inside, [value.type for value in values])
    for value, result in zip(values, branch.results, strict=True):
        value.replace_all_uses_with(result)
        result.name, value.name = value.name, None
    branch.then.insert(inst)
    ir.Builder(branch.then).yield_(*values)
    ir.Builder(branch.otherwise).yield_(*[ir.Constant.zero(value.type) for value in values])
