"""Every operator and builtin function: its signatures, what it computes, and the rules for calling it."""

from functools import partial
from typing import Any

import numpy as np

from shaderir.core.builtins import checks, numerics, signatures, spirv_only, textures
from shaderir.core.builtins.entry import Effect, Entry, Uniformity
from shaderir.core.builtins.numerics import widened
from shaderir.core.builtins.signatures import Pattern, Run, Signature, atomic
from shaderir.core.operators import Op
from shaderir.core.traits import COMPONENTS
from shaderir.core.types import (
    ABSTRACT_FLOAT,
    ABSTRACT_INT,
    BOOL,
    FLOATS,
    I32,
    INTEGERS,
    U32,
    Atomic,
    Scalar,
)

FLOAT = (ABSTRACT_FLOAT, *FLOATS)
INTEGER = (ABSTRACT_INT, *INTEGERS)
SIGNED = (*[scalar for scalar in INTEGER if scalar.is_signed], *FLOAT)
NUMBER = (*INTEGER, *FLOAT)
CONCRETE = (*INTEGERS, *FLOATS)
SCALAR = (*NUMBER, BOOL)
ATOMIC_INTEGERS = tuple(scalar for scalar in COMPONENTS[Atomic] if scalar.is_integer)

UNARY, BINARY, TERNARY = "(T*) -> T*", "(T*, T*) -> T*", "(T*, T*, T*) -> T*"
MATRICES = "(matCxR<T>, matCxR<T>) -> matCxR<T>"
VECTOR = "vecN<T>"

COMPUTE = frozenset(["compute"])
NOT_VERTEX = frozenset(["compute", "fragment"])


def _one(name: Op | str, text: str, scalars: tuple[Scalar, ...], run: Run, **rules: Any) -> Entry:
    return Entry(name, Pattern(text, scalars, run), **rules)


def _arithmetic(op: Op, run: Run, *more: Pattern, **rules: Any) -> Entry:
    texts = BINARY, f"({VECTOR}, T) -> {VECTOR}", f"(T, {VECTOR}) -> {VECTOR}"
    return Entry(op, *[Pattern(text, NUMBER, run) for text in texts], *more, **rules)


def _shift(op: Op, run: Run, check: Run) -> Entry:
    text = "(T*, u32*) -> T*"
    abstract = Pattern(text, (ABSTRACT_INT,), partial(numerics.shift_abstract, run))
    return Entry(op, Pattern(text, INTEGERS, partial(numerics.shift, run)), abstract, check=check)


def _real(name: str, run: Run, **rules: Any) -> Entry:
    return _one(name, UNARY, FLOAT, widened(run), **rules)


def _packing(name: str, text: str, run: Run, part: str, **rules: Any) -> Entry:
    return _one(name, text, (), partial(run, part=part), **rules)


def _atomic(
    name: str,
    operands: int = 1,
    result: str = "T",
    effect: Effect = Effect.WRITES,
    scalars: tuple[Scalar, ...] = COMPONENTS[Atomic],
) -> Entry:
    form = atomic(operands, result, scalars)
    return Entry(name, form, must_use=False, stages=NOT_VERTEX, effect=effect, uniformity=Uniformity.ATOMIC)


def _barrier(name: str) -> Entry:
    kind = Uniformity.BARRIER
    return Entry(name, Pattern("()"), must_use=False, stages=COMPUTE, effect=Effect.BARRIER, uniformity=kind)


def _derivative(name: str) -> Entry:
    form = Pattern("(f32*) -> f32*")
    return Entry(name, form, stages=frozenset(["fragment"]), uniformity=Uniformity.DERIVATIVE)


def _subgroup(name: str, form: Pattern, **rules: Any) -> Entry:
    return Entry(name, form, stages=NOT_VERTEX, enable="subgroups", uniformity=Uniformity.SUBGROUP, **rules)


def _subgroup_matrix(name: str, form: Signature, arguments: int, **rules: Any) -> Entry:
    return Entry(
        f"subgroupMatrix{name}",
        form,
        stages=COMPUTE,
        enable="subgroup_matrix",
        uniformity=Uniformity.SUBGROUP_MATRIX,
        uniform_arguments=tuple(range(arguments)),
        **rules,
    )


def _sampling(name: str, forms: list[Signature], **rules: Any) -> Entry:
    constants = textures.CONSTANT_PARAMETERS
    return Entry(name, *forms, const_names=constants, check=textures.check_constants, **rules)


def _select(false: Any, true: Any, condition: Any) -> Any:
    return np.where(condition, true, false)


_OPERATORS = [
    _arithmetic(Op.ADD, np.add, Pattern(MATRICES, FLOAT, np.add)),
    _arithmetic(Op.SUB, np.subtract, Pattern(MATRICES, FLOAT, np.subtract)),
    _arithmetic(
        Op.MUL,
        np.multiply,
        Pattern("(matCxR<T>, T) -> matCxR<T>", FLOAT, np.multiply),
        Pattern("(T, matCxR<T>) -> matCxR<T>", FLOAT, np.multiply),
        Pattern("(matCxR<T>, vecC<T>) -> vecR<T>", FLOAT, numerics.matrix_vector),
        Pattern("(vecR<T>, matCxR<T>) -> vecC<T>", FLOAT, numerics.vector_matrix),
        Pattern("(matKxR<T>, matCxK<T>) -> matCxR<T>", FLOAT, numerics.matrix_matrix),
    ),
    _arithmetic(Op.DIV, numerics.divide, check=checks.divisor),
    _arithmetic(Op.REM, numerics.remainder, check=checks.divisor),
    _one(Op.AND, BINARY, (*INTEGER, BOOL), np.bitwise_and),
    _one(Op.OR, BINARY, (*INTEGER, BOOL), np.bitwise_or),
    _one(Op.XOR, BINARY, INTEGER, np.bitwise_xor),
    _shift(Op.SHL, np.left_shift, checks.shift_left),
    _shift(Op.SHR, np.right_shift, checks.shift_count),
    _one(Op.EQ, "(T*, T*) -> bool*", SCALAR, np.equal),
    _one(Op.NE, "(T*, T*) -> bool*", SCALAR, np.not_equal),
    _one(Op.LT, "(T*, T*) -> bool*", NUMBER, np.less),
    _one(Op.LE, "(T*, T*) -> bool*", NUMBER, np.less_equal),
    _one(Op.GT, "(T*, T*) -> bool*", NUMBER, np.greater),
    _one(Op.GE, "(T*, T*) -> bool*", NUMBER, np.greater_equal),
    _one(Op.NEG, UNARY, SIGNED, np.negative),
    _one(Op.NOT, "(bool*) -> bool*", (), np.logical_not),
    _one(Op.COMPLEMENT, UNARY, INTEGER, np.invert),
]

_NUMERIC = [
    *[
        Entry(
            name,
            Pattern("(bool) -> bool", (), np.asarray),
            Pattern("(vecN<bool>) -> bool", (), partial(run, axis=-1)),
        )
        for name, run in (("all", np.all), ("any", np.any))
    ],
    Entry(
        "select",
        Pattern("(T*, T*, bool*) -> T*", SCALAR, _select),
        Pattern(f"({VECTOR}, {VECTOR}, bool) -> {VECTOR}", SCALAR, _select),
    ),
    _one("abs", UNARY, NUMBER, np.abs),
    _one("sign", UNARY, SIGNED, np.sign),
    _one("min", BINARY, NUMBER, np.fmin),
    _one("max", BINARY, NUMBER, np.fmax),
    _one("clamp", TERNARY, NUMBER, numerics.clamp, check=checks.clamp),
    _one("saturate", UNARY, FLOAT, lambda e: numerics.clamp(e, 0, 1)),
    _one("ceil", UNARY, FLOAT, np.ceil),
    _one("floor", UNARY, FLOAT, np.floor),
    _one("round", UNARY, FLOAT, np.rint),
    _one("trunc", UNARY, FLOAT, np.trunc),
    _one("fract", UNARY, FLOAT, lambda e: e - np.floor(e)),
    _real("acos", np.arccos, domain=checks.UNIT),
    _real("acosh", np.arccosh, domain=checks.FROM_ONE),
    _real("asin", np.arcsin, domain=checks.UNIT),
    _real("asinh", np.arcsinh),
    _real("atan", np.arctan),
    _real("atanh", np.arctanh, domain=checks.OPEN_UNIT),
    _real("cos", np.cos),
    _real("cosh", np.cosh),
    _real("degrees", np.degrees),
    _real("exp", np.exp),
    _real("exp2", np.exp2),
    _real("inverseSqrt", lambda e: 1 / np.sqrt(e), domain=checks.POSITIVE),
    _real("log", np.log, domain=checks.POSITIVE),
    _real("log2", np.log2, domain=checks.POSITIVE),
    _real("radians", np.radians),
    _real("sin", np.sin),
    _real("sinh", np.sinh),
    _real("sqrt", np.sqrt, domain=checks.NOT_NEGATIVE),
    _real("tan", np.tan),
    _real("tanh", np.tanh),
    _one("atan2", BINARY, FLOAT, widened(np.arctan2)),
    _one("pow", BINARY, FLOAT, widened(numerics.power), domain=checks.NOT_NEGATIVE),
    _one("step", BINARY, FLOAT, lambda edge, x: (edge <= x).astype(x.dtype)),
    _one("fma", TERNARY, FLOAT, widened(lambda a, b, c: a * b + c)),
    _one("smoothstep", TERNARY, FLOAT, widened(numerics.smoothstep), check=checks.smoothstep),
    Entry(
        "mix",
        Pattern(TERNARY, FLOAT, numerics.mix),
        Pattern(f"({VECTOR}, {VECTOR}, T) -> {VECTOR}", FLOAT, numerics.mix),
    ),
    Entry(
        "frexp",
        Pattern("(T*) -> __frexp_result", FLOATS, numerics.frexp),
        Pattern("(T*) -> __frexp_result", (ABSTRACT_FLOAT,), partial(numerics.frexp, exponents=np.int64)),
    ),
    _one("modf", "(T*) -> __modf_result", FLOAT, numerics.modf),
    Entry(
        "ldexp",
        Pattern("(T*, i32*) -> T*", FLOATS, numerics.ldexp),
        Pattern("(T*, I*) -> T*", (ABSTRACT_FLOAT,), numerics.ldexp, (ABSTRACT_INT,)),
        check=checks.ldexp,
    ),
    _one("quantizeToF16", "(f32*) -> f32*", (), lambda e: e.astype("f2").astype("f4"), check=checks.fits_f16),
]

_GEOMETRIC = [
    _one("dot", f"({VECTOR}, {VECTOR}) -> T", NUMBER, numerics.dot),
    _one("cross", "(vec3<T>, vec3<T>) -> vec3<T>", FLOAT, numerics.cross),
    Entry(
        "length",
        Pattern("(T) -> T", FLOAT, np.abs),
        Pattern(f"({VECTOR}) -> T", FLOAT, widened(numerics.length)),
    ),
    Entry(
        "distance",
        Pattern("(T, T) -> T", FLOAT, lambda a, b: np.abs(a - b)),
        Pattern(f"({VECTOR}, {VECTOR}) -> T", FLOAT, widened(lambda a, b: numerics.length(a - b))),
    ),
    _one(
        "normalize",
        f"({VECTOR}) -> {VECTOR}",
        FLOAT,
        widened(numerics.normalize),
        domain=checks.NOT_ZERO_VECTOR,
    ),
    _one("faceForward", f"({VECTOR}, {VECTOR}, {VECTOR}) -> {VECTOR}", FLOAT, numerics.face_forward),
    _one("reflect", f"({VECTOR}, {VECTOR}) -> {VECTOR}", FLOAT, numerics.reflect),
    _one("refract", f"({VECTOR}, {VECTOR}, T) -> {VECTOR}", FLOAT, numerics.refract),
    _one("determinant", "(matCxC<T>) -> T", FLOAT, numerics.determinant),
    _one("transpose", "(matCxR<T>) -> matRxC<T>", FLOAT, numerics.transpose),
]

_BITS = [
    _one("countLeadingZeros", UNARY, INTEGERS, numerics.leading_zeros),
    _one("countOneBits", UNARY, INTEGERS, numerics.count_ones),
    _one("countTrailingZeros", UNARY, INTEGERS, numerics.trailing_zeros),
    _one("firstLeadingBit", UNARY, INTEGERS, numerics.first_leading_bit),
    _one("firstTrailingBit", UNARY, INTEGERS, numerics.first_trailing_bit),
    _one("reverseBits", UNARY, INTEGERS, numerics.reverse_bits),
    _one("extractBits", "(T*, u32, u32) -> T*", INTEGERS, numerics.extract_bits, check=checks.bit_field),
    _one("insertBits", "(T*, T*, u32, u32) -> T*", INTEGERS, numerics.insert_bits, check=checks.bit_field),
    _packing("dot4I8Packed", "(u32, u32) -> i32", numerics.dot_packed, "i1"),
    _packing("dot4U8Packed", "(u32, u32) -> u32", numerics.dot_packed, "u1"),
    _packing("pack4x8snorm", "(vec4<f32>) -> u32", numerics.pack_normalized, "i1"),
    _packing("pack4x8unorm", "(vec4<f32>) -> u32", numerics.pack_normalized, "u1"),
    _packing("pack2x16snorm", "(vec2<f32>) -> u32", numerics.pack_normalized, "<i2"),
    _packing("pack2x16unorm", "(vec2<f32>) -> u32", numerics.pack_normalized, "<u2"),
    _packing("pack2x16float", "(vec2<f32>) -> u32", numerics.pack, "<f2", check=checks.fits_f16),
    _packing("pack4xI8", "(vec4<i32>) -> u32", numerics.pack, "i1"),
    _packing("pack4xU8", "(vec4<u32>) -> u32", numerics.pack, "u1"),
    _packing("pack4xI8Clamp", "(vec4<i32>) -> u32", numerics.pack_clamped, "i1"),
    _packing("pack4xU8Clamp", "(vec4<u32>) -> u32", numerics.pack_clamped, "u1"),
    _packing("unpack4x8snorm", "(u32) -> vec4<f32>", numerics.unpack_normalized, "i1"),
    _packing("unpack4x8unorm", "(u32) -> vec4<f32>", numerics.unpack_normalized, "u1"),
    _packing("unpack2x16snorm", "(u32) -> vec2<f32>", numerics.unpack_normalized, "<i2"),
    _packing("unpack2x16unorm", "(u32) -> vec2<f32>", numerics.unpack_normalized, "<u2"),
    _packing("unpack2x16float", "(u32) -> vec2<f32>", numerics.unpack_widened, "<f2"),
    _packing("unpack4xI8", "(u32) -> vec4<i32>", numerics.unpack_widened, "i1"),
    _packing("unpack4xU8", "(u32) -> vec4<u32>", numerics.unpack_widened, "u1"),
]

_MEMORY = [
    Entry("arrayLength", signatures.ARRAY_LENGTH),
    _atomic("atomicLoad", 0, effect=Effect.READS),
    _atomic("atomicStore", result=""),
    *[_atomic(f"atomic{name}") for name in ("Add", "Sub", "Exchange")],
    *[_atomic(f"atomic{name}", scalars=ATOMIC_INTEGERS) for name in ("Max", "Min", "And", "Or", "Xor")],
    _atomic("atomicCompareExchangeWeak", 2, "__atomic_compare_exchange_result<T>", scalars=ATOMIC_INTEGERS),
    *map(_barrier, ("storageBarrier", "textureBarrier", "workgroupBarrier")),
    Entry(
        "workgroupUniformLoad",
        signatures.UNIFORM_LOAD,
        stages=COMPUTE,
        effect=Effect.BARRIER,
        uniformity=Uniformity.UNIFORM_LOAD,
        uniform_arguments=(0,),
    ),
    Entry(
        "print",
        signatures.PRINT,
        must_use=False,
        stages=COMPUTE,
        enable="shaderir_print",
        effect=Effect.WRITES,
    ),
    Entry(
        "assert",
        Pattern("(bool)"),
        must_use=False,
        stages=COMPUTE,
        enable="shaderir_print",
        effect=Effect.WRITES,
    ),
]

_FROM_LANE = Pattern("(T*, I) -> T*", CONCRETE, indices=(I32, U32))
_FROM_NEIGHBOUR = Pattern("(T*, u32) -> T*", CONCRETE)
_SUMS = "Add", "ExclusiveAdd", "InclusiveAdd", "Mul", "ExclusiveMul", "InclusiveMul"

_COLLECTIVE = [
    *[_derivative(name + mode) for name in ("dpdx", "dpdy", "fwidth") for mode in ("", "Coarse", "Fine")],
    *[
        _subgroup(f"subgroup{name}", Pattern(UNARY, CONCRETE))
        for name in (*_SUMS, "Max", "Min", "BroadcastFirst")
    ],
    *[_subgroup(f"subgroup{name}", Pattern(UNARY, INTEGERS)) for name in ("And", "Or", "Xor")],
    *[_subgroup(f"subgroup{name}", Pattern("(bool) -> bool")) for name in ("All", "Any")],
    _subgroup("subgroupBallot", Pattern("(bool) -> vec4<u32>")),
    _subgroup("subgroupElect", Pattern("() -> bool")),
    _subgroup("subgroupBroadcast", _FROM_LANE, const_arguments=(1,), check=checks.lane("id", 128)),
    _subgroup("subgroupShuffle", _FROM_LANE, check=checks.lane("id", 128)),
    *[
        _subgroup(
            f"subgroupShuffle{name}", _FROM_NEIGHBOUR, uniform_arguments=(1,), check=checks.lane(what, 128)
        )
        for name, what in (("Up", "delta"), ("Down", "delta"), ("Xor", "mask"))
    ],
    _subgroup("quadBroadcast", _FROM_LANE, const_arguments=(1,), check=checks.lane("id", 4)),
    *[_subgroup(f"quadSwap{name}", Pattern(UNARY, CONCRETE)) for name in ("X", "Y", "Diagonal")],
    _subgroup_matrix(
        "Load", signatures.MATRIX_LOAD, 3, templated=True, effect=Effect.READS, check=checks.matrix_memory
    ),
    _subgroup_matrix(
        "Store",
        signatures.MATRIX_STORE,
        4,
        templated=True,
        must_use=False,
        effect=Effect.WRITES,
        check=checks.matrix_memory,
    ),
    _subgroup_matrix("Multiply", signatures.MATRIX_MULTIPLY, 2, templated=True),
    _subgroup_matrix("MultiplyAccumulate", signatures.MATRIX_ACCUMULATE, 3, templated=True),
    *[
        _subgroup_matrix(f"Scalar{name}", signatures.MATRIX_SCALAR, 2)
        for name in ("Add", "Subtract", "Multiply")
    ],
]

_IMPLICIT_LEVEL: dict[str, Any] = {"stages": frozenset(["fragment"]), "uniformity": Uniformity.DERIVATIVE}
_TEXEL_LOAD: dict[str, Any] = {"effect": Effect.READS, "uniformity": Uniformity.TEXEL_LOAD}
_TEXEL_STORE: dict[str, Any] = {"effect": Effect.WRITES, "must_use": False, "stages": NOT_VERTEX}

# Sampling is pure, as no shader can write to a texture that it samples.
_TEXTURES = [
    Entry("textureDimensions", *textures.DIMENSIONS),
    Entry("textureNumLayers", *textures.NUM_LAYERS),
    Entry("textureNumLevels", *textures.NUM_LEVELS),
    Entry("textureNumSamples", *textures.NUM_SAMPLES),
    Entry("textureLoad", *textures.LOAD, **_TEXEL_LOAD),
    Entry("textureStore", *textures.STORE, **_TEXEL_STORE),
    _sampling("textureGather", textures.GATHER),
    _sampling("textureGatherCompare", textures.GATHER_COMPARE),
    _sampling("textureSample", textures.SAMPLE, **_IMPLICIT_LEVEL),
    _sampling("textureSampleBias", textures.SAMPLE_BIAS, **_IMPLICIT_LEVEL),
    _sampling("textureSampleCompare", textures.SAMPLE_COMPARE, **_IMPLICIT_LEVEL),
    _sampling("textureSampleCompareLevel", textures.SAMPLE_COMPARE),
    _sampling("textureSampleGrad", textures.SAMPLE_GRAD),
    _sampling("textureSampleLevel", textures.SAMPLE_LEVEL),
    Entry("textureSampleBaseClampToEdge", *textures.SAMPLE_BASE),
    # What the pass image-instructions makes of them. No name in WGSL can start with two underscores.
    Entry("__ImageQuerySize", *textures.IMAGE_QUERY_SIZE),
    Entry("__ImageQuerySizeLod", *textures.IMAGE_QUERY_SIZE_LOD),
    Entry("__ImageFetch", *textures.IMAGE_FETCH),
    Entry("__ImageRead", *textures.IMAGE_READ, **_TEXEL_LOAD),
    Entry("__ImageWrite", *textures.IMAGE_WRITE, **_TEXEL_STORE),
    _sampling("__ImageGather", textures.IMAGE_GATHER),
    _sampling("__ImageDrefGather", textures.IMAGE_DREF_GATHER),
    _sampling("__ImageSampleImplicitLod", textures.IMAGE_IMPLICIT_LOD, **_IMPLICIT_LEVEL),
    _sampling("__ImageSampleExplicitLod", textures.IMAGE_EXPLICIT_LOD),
    _sampling("__ImageSampleDrefImplicitLod", textures.IMAGE_DREF_IMPLICIT_LOD, **_IMPLICIT_LEVEL),
    _sampling("__ImageSampleDrefExplicitLod", textures.IMAGE_DREF_EXPLICIT_LOD),
]

# What SPIR-V has and WGSL lacks. A fence orders one invocation's accesses, and makes none wait.
_SPIRV_ONLY = [
    *[
        Entry(f"__{memory}Fence", Pattern("()"), must_use=False, effect=Effect.WRITES)
        for memory in ("storage", "texture", "workgroup")
    ],
    _barrier("__subgroupBarrier"),
    Entry("__loadAddress", spirv_only.LOAD_ADDRESS, effect=Effect.READS),
    Entry("__storeAddress", spirv_only.STORE_ADDRESS, must_use=False, effect=Effect.WRITES),
    *[
        Entry(f"__subgroupMatrix{name}", form, stages=COMPUTE, uniformity=Uniformity.SUBGROUP_MATRIX)
        for name, form in spirv_only.MATRIX_FUNCTIONS.items()
    ],
]

TABLE = {
    entry.name: entry
    for entry in (
        *_OPERATORS,
        *_NUMERIC,
        *_GEOMETRIC,
        *_BITS,
        *_MEMORY,
        *_COLLECTIVE,
        *_TEXTURES,
        *_SPIRV_ONLY,
    )
}


def lookup(name: Op | str) -> Entry | None:
    return TABLE.get(name)


def names() -> tuple[str, ...]:
    """WGSL's builtin functions. Value constructors and `bitcast` are not among them."""
    return tuple(name for name in TABLE if isinstance(name, str) and not name.startswith("__"))
