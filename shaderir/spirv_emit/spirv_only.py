"""The builtins that only IR from SPIR-V has: fences, the subgroup's barrier, and elements of matrices."""

from collections.abc import Callable

from shaderir.core.types import AccessMode, Pointer, Space, SubgroupMatrix, Type, with_scalar
from shaderir.ir import Builtin
from shaderir.spirv_emit.code import Code
from shaderir.spirv_emit.words import enumerant

_MEMORIES = {
    "__storageFence": "UniformMemory",
    "__textureFence": "ImageMemory",
    "__workgroupFence": "WorkgroupMemory",
}
# By the kind of number: a float, a signed and an unsigned integer.
_ELEMENTWISE = {
    "Add": {"f": "FAdd", "i": "IAdd", "u": "IAdd"},
    "Subtract": {"f": "FSub", "i": "ISub", "u": "ISub"},
    "Multiply": {"f": "FMul", "i": "IMul", "u": "IMul"},
    "Divide": {"f": "FDiv", "i": "SDiv", "u": "UDiv"},
}
_CONVERSIONS = {
    "f": {"f": "FConvert", "i": "ConvertFToS", "u": "ConvertFToU"},
    "i": {"f": "ConvertSToF", "i": "SConvert", "u": "SConvert"},
    "u": {"f": "ConvertUToF", "i": "UConvert", "u": "UConvert"},
}


def _fence(code: Code, inst: Builtin) -> None:
    scope = code.scope("Workgroup") if inst.builtin == "__workgroupFence" else code.device_scope()
    code.body.add("MemoryBarrier", scope, code.ordering(_MEMORIES[inst.builtin]))


def _subgroup_barrier(code: Code, inst: Builtin) -> None:
    code.writer.require("GroupNonUniform")
    scope = code.scope("Subgroup")
    code.body.add("ControlBarrier", scope, scope, code.ordering(*_MEMORIES.values()))


def _matrix(type_: Type | str) -> SubgroupMatrix:
    assert isinstance(type_, SubgroupMatrix)
    return type_


def _length(code: Code, inst: Builtin) -> int:
    return code.op("CooperativeMatrixLengthKHR", inst.type, code.type(_matrix(inst.template[0])))


def _element(code: Code, inst: Builtin) -> int:
    """SPIR-V reaches an element by a run-time index only through a pointer."""
    matrix, (whole, index, *element) = _matrix(inst.operands[0].type), code.all(inst.operands)
    pointer = Pointer(Space.FUNCTION, matrix, AccessMode.READ_WRITE)
    type_id, variable = code.type(pointer), code.writer.new_id()
    code.variables.add("Variable", type_id, variable, enumerant("StorageClass", "Function"))
    code.body.add("Store", variable, whole)
    place = code.op("AccessChain", pointer.to(matrix.element), variable, index)
    if element:
        code.body.add("Store", place, *element)
    return code.op("Load", inst.type, variable if element else place)


def _convert(code: Code, inst: Builtin) -> int:
    source, target = _matrix(inst.operands[0].type).element, _matrix(inst.type).element
    value, made = code.id(inst.operands[0]), source
    if source.is_float or target.is_float or source.bits != target.bits:
        # OpUConvert gives only unsigned integers.
        made = target.unsigned if source.is_unsigned and target.is_integer else target
        value = code.op(_CONVERSIONS[source.kind][target.kind], with_scalar(inst.type, made), value)
    return value if made is target else code.op("Bitcast", inst.type, value)


def _elementwise(code: Code, inst: Builtin) -> int:
    opcodes = _ELEMENTWISE[inst.builtin.removeprefix("__subgroupMatrixElement")]
    return code.op(opcodes[_matrix(inst.type).element.kind], inst.type, *code.all(inst.operands))


EMITTERS: dict[str, Callable[[Code, Builtin], int | None]] = {
    **dict.fromkeys(_MEMORIES, _fence),
    **{f"__subgroupMatrixElement{name}": _elementwise for name in _ELEMENTWISE},
    "__subgroupBarrier": _subgroup_barrier,
    "__subgroupMatrixLength": _length,
    "__subgroupMatrixExtract": _element,
    "__subgroupMatrixInsert": _element,
    "__subgroupMatrixConvert": _convert,
}
