"""The SPIR-V instruction for each builtin that has one."""

from collections.abc import Callable

from shaderir.core.types import (
    BOOL,
    F64,
    I8,
    I32,
    U32,
    VOID,
    Array,
    Atomic,
    Pointer,
    Scalar,
    Space,
    Struct,
    Type,
    scalar_of,
)
from shaderir.ir import Builtin
from shaderir.ir.instructions import root_of
from shaderir.ir.intrinsics import NOT_FOR_F64, ONLY_32_BITS
from shaderir.ir.texture_calls import texture_of
from shaderir.spirv_emit import addresses, spirv_only
from shaderir.spirv_emit.code import Code
from shaderir.spirv_emit.images import emit_image_instruction
from shaderir.spirv_emit.widths import SUBGROUP_EXTENDED_TYPES, require_atomic
from shaderir.spirv_emit.words import NotLowered, enumerant

# One name for all operands, or one each for floats, signed and unsigned integers. None needs a polyfill.
_Names = str | tuple[str | None, str | None, str | None]

_SAME_NAME = """acos acosh asin asinh atan atan2 atanh ceil cos cosh cross degrees determinant distance exp
exp2 faceForward floor fma fract inverseSqrt ldexp length log log2 normalize pow radians reflect refract sin
sinh sqrt step tan tanh trunc"""
_GLSL: dict[str, _Names] = {
    **{name: name[0].upper() + name[1:] for name in _SAME_NAME.split()},
    "abs": ("FAbs", "SAbs", None),
    "firstLeadingBit": (None, "FindSMsb", "FindUMsb"),
    "firstTrailingBit": "FindILsb",
    "frexp": "FrexpStruct",
    # FMax and FMin are undefined for NaN, which a clamp would then pass on to a conversion or an index.
    "max": ("NMax", "SMax", "UMax"),
    "min": ("NMin", "SMin", "UMin"),
    "mix": "FMix",
    "modf": "ModfStruct",
    "pack2x16float": "PackHalf2x16",
    "pack2x16snorm": "PackSnorm2x16",
    "pack2x16unorm": "PackUnorm2x16",
    "pack4x8snorm": "PackSnorm4x8",
    "pack4x8unorm": "PackUnorm4x8",
    "round": "RoundEven",
    "sign": ("FSign", "SSign", None),
    "unpack2x16float": "UnpackHalf2x16",
    "unpack2x16snorm": "UnpackSnorm2x16",
    "unpack2x16unorm": "UnpackUnorm2x16",
    "unpack4x8snorm": "UnpackSnorm4x8",
    "unpack4x8unorm": "UnpackUnorm4x8",
}
_CORE: dict[str, _Names] = {
    "all": "All",
    "any": "Any",
    "countOneBits": "BitCount",
    "dot": ("Dot", None, None),
    "quantizeToF16": "QuantizeToF16",
    "reverseBits": "BitReverse",
    "subgroupMatrixScalarMultiply": "MatrixTimesScalar",
    "transpose": "Transpose",
}
_ATOMICS: dict[str, _Names] = {
    "atomicAdd": ("AtomicFAddEXT", "AtomicIAdd", "AtomicIAdd"),
    "atomicAnd": "AtomicAnd",
    "atomicCompareExchangeWeak": "AtomicCompareExchange",
    "atomicExchange": "AtomicExchange",
    "atomicLoad": "AtomicLoad",
    "atomicMax": (None, "AtomicSMax", "AtomicUMax"),
    "atomicMin": (None, "AtomicSMin", "AtomicUMin"),
    "atomicOr": "AtomicOr",
    "atomicStore": "AtomicStore",
    "atomicSub": (None, "AtomicISub", "AtomicISub"),
    "atomicXor": "AtomicXor",
}
_BARRIERS = {
    "workgroupBarrier": "WorkgroupMemory",
    "storageBarrier": "UniformMemory",
    "textureBarrier": "ImageMemory",
}
_ADD, _MUL = ("FAdd", "IAdd", "IAdd"), ("FMul", "IMul", "IMul")
# The opcode and the capability, both less "GroupNonUniform"; and a group operation or a quad's direction.
_SUBGROUP: dict[str, tuple[_Names, str, str | int | None]] = {
    "subgroupAdd": (_ADD, "Arithmetic", "Reduce"),
    "subgroupExclusiveAdd": (_ADD, "Arithmetic", "ExclusiveScan"),
    "subgroupInclusiveAdd": (_ADD, "Arithmetic", "InclusiveScan"),
    "subgroupMul": (_MUL, "Arithmetic", "Reduce"),
    "subgroupExclusiveMul": (_MUL, "Arithmetic", "ExclusiveScan"),
    "subgroupInclusiveMul": (_MUL, "Arithmetic", "InclusiveScan"),
    "subgroupMax": (("FMax", "SMax", "UMax"), "Arithmetic", "Reduce"),
    "subgroupMin": (("FMin", "SMin", "UMin"), "Arithmetic", "Reduce"),
    "subgroupAnd": ("BitwiseAnd", "Arithmetic", "Reduce"),
    "subgroupOr": ("BitwiseOr", "Arithmetic", "Reduce"),
    "subgroupXor": ("BitwiseXor", "Arithmetic", "Reduce"),
    "subgroupAll": ("All", "Vote", None),
    "subgroupAny": ("Any", "Vote", None),
    "subgroupElect": ("Elect", "", None),
    "subgroupBallot": ("Ballot", "Ballot", None),
    "subgroupBroadcast": ("Broadcast", "Ballot", None),
    "subgroupBroadcastFirst": ("BroadcastFirst", "Ballot", None),
    "subgroupShuffle": ("Shuffle", "Shuffle", None),
    "subgroupShuffleXor": ("ShuffleXor", "Shuffle", None),
    "subgroupShuffleUp": ("ShuffleUp", "ShuffleRelative", None),
    "subgroupShuffleDown": ("ShuffleDown", "ShuffleRelative", None),
    "quadBroadcast": ("QuadBroadcast", "Quad", None),
    "quadSwapX": ("QuadSwap", "Quad", 0),
    "quadSwapY": ("QuadSwap", "Quad", 1),
    "quadSwapDiagonal": ("QuadSwap", "Quad", 2),
}
_MATRIX_SCALAR: dict[str, _Names] = {
    "subgroupMatrixScalarAdd": _ADD,
    "subgroupMatrixScalarSubtract": ("FSub", "ISub", "ISub"),
}
_DERIVATIVES = {
    name + precision: opcode + precision
    for name, opcode in (("dpdx", "DPdx"), ("dpdy", "DPdy"), ("fwidth", "Fwidth"))
    for precision in ("", "Coarse", "Fine")
}
_SIGNED_OPERANDS = [f"Matrix{part}SignedComponentsKHR" for part in ("A", "B", "C", "Result")]


def emit_builtin(code: Code, inst: Builtin) -> int | None:
    if texture_of(inst):
        return emit_image_instruction(code, inst)
    if inst.builtin not in _EMITTERS:
        raise _needs_polyfill(inst)
    return _EMITTERS[inst.builtin](code, inst)


def _needs_polyfill(inst: Builtin) -> NotLowered:
    return NotLowered(
        f"this '{inst.builtin}'",
        "lower-print" if inst.builtin in ("print", "assert") else "builtin-polyfills",
    )


def _choose(names: _Names, type_: Type, inst: Builtin) -> str:
    scalar = scalar_of(type_)
    assert scalar is not None
    if inst.builtin in ONLY_32_BITS and scalar.bits != 32:
        raise NotLowered(f"'{inst.builtin}' of {scalar}", "bit-widths")
    if inst.builtin in NOT_FOR_F64 and scalar is F64:
        raise NotLowered(f"'{inst.builtin}' of {scalar}", "double-math")
    name = (
        names if isinstance(names, str) else names[1 if scalar.is_signed else 2 if scalar.is_unsigned else 0]
    )
    if name is None:
        raise _needs_polyfill(inst)
    return name


def _glsl(code: Code, inst: Builtin) -> int:
    if inst.builtin == "mix" and inst.operands[2].type is not inst.type:
        raise NotLowered("mix by a scalar", "explicit-splats")
    name = _choose(_GLSL[inst.builtin], inst.operands[0].type, inst)
    return code.extended(name, inst.type, *code.all(inst.operands))


def _core(code: Code, inst: Builtin) -> int:
    if inst.operands[0].type is BOOL:
        raise _needs_polyfill(inst)
    return code.op(_choose(_CORE[inst.builtin], inst.type, inst), inst.type, *code.all(inst.operands))


def _select(code: Code, inst: Builtin) -> int:
    if inst.operands[2].type is BOOL and scalar_of(inst.type) is not inst.type:
        raise NotLowered("a select of vectors by one bool", "explicit-splats")
    return code.op("Select", inst.type, *code.all(inst.operands[::-1]))


def _array_length(code: Code, inst: Builtin) -> int:
    """A runtime-sized array is always the last member of its buffer's struct."""
    buffer = root_of(inst.operands[0])
    match buffer.type:
        case Pointer(store=Struct(members=members)):
            return code.op("ArrayLength", U32, code.id(buffer), len(members) - 1)
    raise NotLowered("the length of an array behind a pointer parameter", "pointer-arguments")


def _derivative(code: Code, inst: Builtin) -> int:
    if inst.builtin.endswith(("Coarse", "Fine")):
        code.writer.capabilities.add("DerivativeControl")  # Every Vulkan device has it.
    return code.op(_DERIVATIVES[inst.builtin], inst.type, *code.all(inst.operands))


def _barrier(code: Code, inst: Builtin) -> None:
    scope = code.scope("Workgroup")
    code.body.add("ControlBarrier", scope, scope, code.ordering(_BARRIERS[inst.builtin]))


def _atomic(code: Code, inst: Builtin) -> int | None:
    pointer = inst.operands[0].type
    assert isinstance(pointer, Pointer) and isinstance(pointer.store, Atomic | Scalar)
    scalar = pointer.store.element if isinstance(pointer.store, Atomic) else pointer.store
    scope = code.scope("Workgroup") if pointer.space is Space.WORKGROUP else code.device_scope()
    relaxed = code.word(0)
    opcode, (address, *values) = _choose(_ATOMICS[inst.builtin], scalar, inst), code.all(inst.operands)
    require_atomic(code.writer, scalar, pointer.space, opcode)
    if inst.type is VOID:
        code.body.add(opcode, address, scope, relaxed, *values)
        return None
    if inst.type is scalar:
        return code.op(opcode, scalar, address, scope, relaxed, *values)
    expected, desired = values
    old = code.op(opcode, scalar, address, scope, relaxed, relaxed, desired, expected)
    return code.op("CompositeConstruct", inst.type, old, code.op("IEqual", BOOL, old, expected))


def _subgroup(code: Code, inst: Builtin) -> int:
    names, capability, detail = _SUBGROUP[inst.builtin]
    if any(lane.type is I32 for lane in inst.operands[1:]):
        raise _needs_polyfill(inst)
    code.writer.require("GroupNonUniform")
    code.writer.require(f"GroupNonUniform{capability}")
    if scalar_of(inst.type) in SUBGROUP_EXTENDED_TYPES:
        code.writer.features.add("shaderSubgroupExtendedTypes")
    operands = code.all(inst.operands)
    if isinstance(detail, str):
        operands.insert(0, enumerant("GroupOperation", detail))
    elif detail is not None:
        operands.append(code.word(detail))
    opcode = f"GroupNonUniform{_choose(names, inst.type, inst)}"
    return code.op(opcode, inst.type, code.scope("Subgroup"), *operands)


def _matrix_memory(code: Code, inst: Builtin) -> int | None:
    array, offset, *value, stride = inst.operands
    assert isinstance(array.type, Pointer) and isinstance(array.type.store, Array)
    start = code.op("AccessChain", array.type.to(array.type.store.element), code.id(array), code.id(offset))
    order = "RowMajorKHR" if "row_major" in inst.template else "ColumnMajorKHR"
    layout = code.word(enumerant("CooperativeMatrixLayout", order))
    operands = [start, *code.all(value), layout, code.id(stride), *code.memory_operands(array)]
    if not value:
        return code.op("CooperativeMatrixLoadKHR", inst.type, *operands)
    code.body.add("CooperativeMatrixStoreKHR", *operands)
    return None


def _matrix_product(code: Code, inst: Builtin) -> int:
    parts = zip(_SIGNED_OPERANDS, [*inst.operands, inst], strict=True)
    signed = enumerant(
        "CooperativeMatrixOperands", *[bit for bit, part in parts if scalar_of(part.type) in (I32, I8)]
    )
    return code.op(
        "CooperativeMatrixMulAddKHR", inst.type, *code.all(inst.operands), *[signed] * bool(signed)
    )


def _matrix_scalar(code: Code, inst: Builtin) -> int:
    matrix, scalar = code.all(inst.operands)
    filled = code.op("CompositeConstruct", inst.type, scalar)
    return code.op(_choose(_MATRIX_SCALAR[inst.builtin], inst.type, inst), inst.type, matrix, filled)


_EMITTERS: dict[str, Callable[[Code, Builtin], int | None]] = {
    **dict.fromkeys(_GLSL, _glsl),
    **dict.fromkeys(_CORE, _core),
    **dict.fromkeys(_ATOMICS, _atomic),
    **dict.fromkeys(_BARRIERS, _barrier),
    **dict.fromkeys(_DERIVATIVES, _derivative),
    **dict.fromkeys(_SUBGROUP, _subgroup),
    **dict.fromkeys(_MATRIX_SCALAR, _matrix_scalar),
    **spirv_only.EMITTERS,
    **addresses.EMITTERS,
    "arrayLength": _array_length,
    "select": _select,
    "subgroupMatrixLoad": _matrix_memory,
    "subgroupMatrixStore": _matrix_memory,
    "subgroupMatrixMultiplyAccumulate": _matrix_product,
}
