"""The SPIR-V instruction for each IR instruction that is neither control flow nor a builtin."""

from collections.abc import Callable
from typing import Any

from shaderir import ir
from shaderir.core.types import (
    BOOL,
    Array,
    Matrix,
    Pointer,
    ScalarKind,
    Space,
    Vector,
    component_of,
)
from shaderir.ir import Op
from shaderir.ir.instructions import root_of
from shaderir.ir.intrinsics import is_one_resize
from shaderir.spirv_emit.builtin_calls import emit_builtin
from shaderir.spirv_emit.code import Code
from shaderir.spirv_emit.words import NotLowered, check_limit, enumerant

_FOUR_BYTES_PACKED = 0  # PackedVectorFormat4x8Bit.
_COLUMNS = {ScalarKind.FLOAT: 0, ScalarKind.SIGNED: 1, ScalarKind.UNSIGNED: 2, ScalarKind.BOOL: 3}
# One opcode for each of those kinds. None is where WGSL has no such operator, or safe-integers takes over.
_OPERATORS: dict[Op, tuple[str | None, ...]] = {
    Op.ADD: ("FAdd", "IAdd", "IAdd"),
    Op.SUB: ("FSub", "ISub", "ISub"),
    Op.MUL: ("FMul", "IMul", "IMul"),
    Op.DIV: ("FDiv", None, None),
    Op.REM: ("FRem", None, None),
    Op.SHL: (None, None, None),
    Op.SHR: (None, None, None),
    Op.AND: (None, "BitwiseAnd", "BitwiseAnd", "LogicalAnd"),
    Op.OR: (None, "BitwiseOr", "BitwiseOr", "LogicalOr"),
    Op.XOR: (None, "BitwiseXor", "BitwiseXor"),
    Op.EQ: ("FOrdEqual", "IEqual", "IEqual", "LogicalEqual"),
    Op.NE: ("FUnordNotEqual", "INotEqual", "INotEqual", "LogicalNotEqual"),
    Op.LT: ("FOrdLessThan", "SLessThan", "ULessThan"),
    Op.LE: ("FOrdLessThanEqual", "SLessThanEqual", "ULessThanEqual"),
    Op.GT: ("FOrdGreaterThan", "SGreaterThan", "UGreaterThan"),
    Op.GE: ("FOrdGreaterThanEqual", "SGreaterThanEqual", "UGreaterThanEqual"),
    Op.NEG: ("FNegate", "SNegate"),
    Op.NOT: (None, None, None, "LogicalNot"),
    Op.COMPLEMENT: (None, "Not", "Not"),
}
_TO_FLOAT = {
    ScalarKind.FLOAT: "FConvert",
    ScalarKind.SIGNED: "ConvertSToF",
    ScalarKind.UNSIGNED: "ConvertUToF",
}


def _operator(code: Code, inst: ir.Binary | ir.Unary) -> int:
    first, last = inst.operands[0].type, inst.operands[-1].type
    if isinstance(first, Matrix) or isinstance(last, Matrix):
        raise NotLowered(f"{first} {inst.op.symbol} {last}", "matrix-arithmetic")
    opcode = _OPERATORS[inst.op][_COLUMNS[component_of(first).kind]]
    if opcode is None or first is not last:
        raise NotLowered(f"{first} {inst.op.symbol} {last}", "explicit-splats" if opcode else "safe-integers")
    return code.op(opcode, inst.type, *code.all(inst.operands))


def _access(code: Code, inst: ir.Access) -> int:
    base, *indices = inst.operands
    check_limit(len(indices), "indices in one access")
    if isinstance(inst.type, Pointer):
        # Without bounds checks a constant may be negative, which makes the whole module invalid.
        path = [code.word(i.value % 2**32) if isinstance(i, ir.Constant) else code.id(i) for i in indices]
        return code.op("AccessChain", inst.type, code.id(base), *path)
    literals = [index.value for index in indices if isinstance(index, ir.Constant)]
    if isinstance(base.type, Vector) and not (literals and 0 <= literals[0] < base.type.size):
        return code.op("VectorExtractDynamic", inst.type, *code.all(inst.operands))
    if len(literals) < len(indices):
        raise NotLowered(f"a run-time index into a value of {base.type}", "dynamic-indexing")
    return code.op("CompositeExtract", inst.type, code.id(base), *literals)


def _swizzle(code: Code, inst: ir.Swizzle) -> int:
    return code.op("VectorShuffle", inst.type, code.id(inst.base), code.id(inst.base), *inst.components)


def _construct(code: Code, inst: ir.Construct) -> int:
    made, first = inst.type, inst.operands[0]
    if first.type is made:
        return code.id(first)
    splat = isinstance(made, Vector) and len(inst.operands) == 1
    if splat or (isinstance(made, Matrix) and first.type is made.element):
        raise NotLowered(f"{made} from scalars in this way", "explicit-splats")
    return code.op("CompositeConstruct", made, *code.all(inst.operands))


def _convert(code: Code, inst: ir.Convert) -> int:
    source, target = component_of(inst.operand.type), component_of(inst.type)
    if isinstance(inst.type, Matrix):
        raise NotLowered("a conversion of a matrix", "matrix-arithmetic")
    if source.is_integer and target.is_integer and is_one_resize(source, target):
        opcode = "UConvert" if source.is_unsigned and target.is_unsigned else "SConvert"
        return code.op(opcode, inst.type, code.id(inst.operand))
    if source is BOOL or source is target or not target.is_float:
        raise NotLowered(f"a conversion from {source} to {target}", "conversions")
    return code.op(_TO_FLOAT[source.kind], inst.type, code.id(inst.operand))


def _variable(code: Code, inst: ir.Var) -> int:
    """Stores here, not through OpVariable's initializer, because a variable in a loop starts afresh."""
    if code.writer.target.spirv > (1, 4) and isinstance(inst.type.store, Array) and inst.type.store.laid_out:
        raise NotLowered("a buffer's array in a local variable", "split-array-copies")
    type_id, id_ = code.type(inst.type), code.writer.new_id()
    code.variables.add("Variable", type_id, id_, enumerant("StorageClass", "Function"))
    for first in code.first_value(inst):
        code.body.add("Store", id_, first)
    return id_


def _load(code: Code, inst: ir.Load) -> int:
    (pointer,) = inst.operands
    return code.op("Load", inst.type, code.id(pointer), *code.memory_operands(pointer))


def _store(code: Code, inst: ir.Store) -> None:
    code.body.add("Store", *code.all(inst.operands), *code.memory_operands(inst.pointer))


def _call(code: Code, inst: ir.Call) -> int:
    for argument in inst.operands:
        match argument.type:
            case Pointer(space) if space is not Space.FUNCTION or root_of(argument) is not argument:
                raise NotLowered("this pointer argument", "pointer-arguments")
    return code.op("FunctionCall", inst.type, code.ids[inst.callee], *code.all(inst.operands))


def _intrinsic(code: Code, inst: ir.Intrinsic) -> int:
    operands = code.all(inst.operands)
    if inst.opcode in ("SDot", "UDot"):
        code.writer.require("DotProduct")
        code.writer.require("DotProductInput4x8BitPacked")
        operands.append(_FOUR_BYTES_PACKED)
    return code.op(inst.opcode, inst.type, *operands)


def _copy(code: Code, inst: ir.Instruction) -> None:
    raise NotLowered("let or mention", "remove-copies")


# Each returns its result's id, if it has a result.
OPERATIONS: dict[type[ir.Instruction], Callable[[Code, Any], int | None]] = {
    ir.Binary: _operator,
    ir.Unary: _operator,
    ir.Access: _access,
    ir.Swizzle: _swizzle,
    ir.Construct: _construct,
    ir.Convert: _convert,
    ir.Bitcast: lambda code, inst: code.op("Bitcast", inst.type, code.id(inst.operand)),
    ir.Var: _variable,
    ir.Load: _load,
    ir.Store: _store,
    ir.Call: _call,
    ir.Builtin: emit_builtin,
    ir.Intrinsic: _intrinsic,
    ir.Let: _copy,
    ir.Mention: _copy,
}
