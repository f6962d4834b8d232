"""KHR cooperative matrices, which the IR calls subgroup matrices."""

from shaderir.core.types import SubgroupMatrix, Type
from shaderir.ir import IRError, Op, Value
from shaderir.spirv_format.grammar import name_of
from shaderir.spirv_read.binary import flags
from shaderir.spirv_read.memory import pointer_to
from shaderir.spirv_read.scope import Scope, gives_value, position, reads

_ORDERS = {"RowMajorKHR": "row_major", "ColumnMajorKHR": "col_major"}
_ELEMENTWISE = {Op.ADD: "Add", Op.SUB: "Subtract", Op.MUL: "Multiply", Op.DIV: "Divide"}


def combine(s: Scope, op: Op, matrix: Value, other: Value) -> Value:
    """Element by element, with another matrix or with a factor."""
    if op not in _ELEMENTWISE:
        raise IRError("it does not take cooperative matrices")
    if not isinstance(other.type, SubgroupMatrix):
        return s.b.builtin(f"subgroupMatrixScalar{_ELEMENTWISE[op]}", matrix, other)
    return s.b.builtin(f"__subgroupMatrixElement{_ELEMENTWISE[op]}", matrix, s.cast(other, matrix.type))


def _array_and_offset(s: Scope, pointer: int) -> tuple[Value, Value]:
    """SPIR-V points at the first element; the IR takes the array, and that element's index."""
    place = s.place(pointer)
    if not place.path or not isinstance(index := place.path[-1], int) or place.part is not None:
        raise IRError("a cooperative matrix's pointer must be to an element of an array")
    return pointer_to(s, place._replace(path=place.path[:-1])), s.word(index)


def _stride(s: Scope, operands: tuple[int, ...]) -> Value:
    """SPIR-V allows a stride of 0, which repeats one row. WGSL refuses it unless it is a run-time value."""
    stride = s.word(operands[0]) if operands else position(0)
    return s.b.let(None, stride) if stride == position(0) else stride


def _order(s: Scope, layout: int) -> str:
    name = name_of("CooperativeMatrixLayout", s.number(layout))
    if name not in _ORDERS:
        raise IRError(f"the layout {name} cannot be read into the IR")
    return _ORDERS[name]


@gives_value("CooperativeMatrixLoadKHR")
def _load(s: Scope, result: Type, pointer: int, layout: int, *rest: int) -> Value:
    stride = _stride(s, rest)
    return s.b.builtin(
        "subgroupMatrixLoad", *_array_and_offset(s, pointer), stride, template=(result, _order(s, layout))
    )


@reads("CooperativeMatrixStoreKHR")
def _store(s: Scope, pointer: int, matrix: int, layout: int, *rest: int) -> None:
    stride = _stride(s, rest)
    arguments = *_array_and_offset(s, pointer), s.value(matrix), stride
    s.b.builtin("subgroupMatrixStore", *arguments, template=(_order(s, layout),))


@gives_value("CooperativeMatrixMulAddKHR")
def _multiply_add(s: Scope, result: Type, left: int, right: int, addend: int, mask: int = 0) -> Value:
    """For integers the mask, and not the types, says which matrices are signed."""
    options = flags("CooperativeMatrixOperands", mask)
    if "SaturatingAccumulationKHR" in options:
        raise IRError("the IR has no saturating product of matrices")
    matrices = []
    for letter, id_ in zip("ABC", (left, right, addend), strict=True):
        value = s.value(id_)
        if isinstance(value.type, SubgroupMatrix) and value.type.element.is_integer:
            value = s.signed(id_) if f"Matrix{letter}SignedComponentsKHR" in options else s.unsigned(id_)
        matrices.append(value)
    return s.cast(s.b.builtin("subgroupMatrixMultiplyAccumulate", *matrices), result)


@gives_value("CooperativeMatrixLengthKHR")
def _length(s: Scope, result: Type, type_id: int) -> Value:
    return s.cast(s.b.builtin("__subgroupMatrixLength", template=(s.types.value_type(type_id),)), result)
