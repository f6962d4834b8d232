"""The type rule of each instruction. The builder infers with these, and the verifier checks with them."""

from collections.abc import Callable, Sequence
from typing import Any

from shaderir.core import builtins, limits
from shaderir.core.errors import did_you_mean
from shaderir.core.layout import size_of
from shaderir.core.operators import Op
from shaderir.core.types import (
    BOOL,
    FLOATS,
    I32,
    INTEGERS,
    SCALARS,
    U32,
    VOID,
    AccessMode,
    Array,
    Matrix,
    Pointer,
    Scalar,
    Space,
    Struct,
    SubgroupMatrix,
    Type,
    Vector,
    element_count,
    element_type,
    is_constructible,
    scalar_of,
    shape_of,
)
from shaderir.ir import instructions as ir
from shaderir.ir.intrinsics import CONVERT, INTRINSICS
from shaderir.ir.values import Constant, Instruction, IRError, Value

_PRODUCTS = {
    "MatrixTimesScalar": (Matrix, Scalar),
    "MatrixTimesVector": (Matrix, Vector),
    "VectorTimesMatrix": (Vector, Matrix),
    "MatrixTimesMatrix": (Matrix, Matrix),
}
_SIGNED = [scalar for scalar in INTEGERS if scalar.is_signed]
_UNSIGNED = [scalar for scalar in INTEGERS if scalar.is_unsigned]
# What each integer intrinsic can give. Vulkan has bit fields only in 32 bits.
_INTEGER_RESULTS: dict[str, Sequence[Scalar]] = {
    **dict.fromkeys(("SDiv", "ShiftRightArithmetic", "ConvertFToS"), _SIGNED),
    **dict.fromkeys(("UDiv", "UMod", "ShiftRightLogical", "ConvertFToU"), _UNSIGNED),
    "BitFieldSExtract": [I32],
    "BitFieldUExtract": [U32],
    "BitFieldInsert": [I32, U32],
}


def listed(types: Sequence[Type]) -> str:
    return f"({', '.join(map(str, types))})"


def expect(what: str, values: Sequence[Value], types: Sequence[Type]) -> None:
    given = [value.type for value in values]
    if given != list(types):
        raise IRError(f"{what} takes {listed(types)}, not {listed(given)}")


def overload_type(name: Op | str, arguments: Sequence[Value], template: tuple[Type | str, ...] = ()) -> Type:
    types = tuple([argument.type for argument in arguments])
    try:
        overload = builtins.resolve(name, types, template)
    except builtins.NoOverload:
        overload = None
    if overload is None or overload.parameters != types:
        if isinstance(name, str) and builtins.lookup(name) is None:
            raise IRError(f"there is no builtin '{name}'{did_you_mean(name, builtins.names())}")
        raise IRError(f"there is no '{name.value if isinstance(name, Op) else name}' for {listed(types)}")
    return overload.result


def access_type(base: Type, indices: Sequence[Value]) -> Type:
    if not indices:
        raise IRError("access needs an index")
    current = base.store if isinstance(base, Pointer) else base
    for index in indices:
        if index.type is not U32 and index.type is not I32:
            raise IRError(f"an index is an i32 or a u32, not {index.type}")
        if not isinstance(current, (Array, Vector, Struct, Matrix)):
            raise IRError(f"{current} cannot be indexed")
        position = 0
        if isinstance(current, Struct):
            position = index.value if isinstance(index, Constant) else -1
            if not 0 <= position < len(current.members):
                raise IRError(f"an index into {current} is a constant below {len(current.members)}")
        current = element_type(current, position)
    return base.to(current) if isinstance(base, Pointer) else current


def swizzle_type(base: Type, components: Sequence[int]) -> Type:
    if not (isinstance(base, Vector) and 2 <= len(components) <= 4):
        raise IRError(f"swizzle takes two to four components of a vector, not {len(components)} of {base}")
    if not all(0 <= component < base.size for component in components):
        raise IRError(f"{base} has only {base.size} components")
    return Vector(base.element, len(components))


def stored_type(pointer: Value) -> Type:
    if not isinstance(pointer.type, Pointer):
        raise IRError(f"expected a pointer, not {pointer.type}")
    if not is_constructible(pointer.type.store):
        raise IRError(f"{pointer.type.store} cannot be loaded or stored")
    return pointer.type.store


def loaded_type(pointer: Value) -> Type:
    """Textures and samplers can be loaded, though not stored."""
    match pointer.type:
        case Pointer(Space.HANDLE, handle):
            return handle
    return stored_type(pointer)


def _construct(inst: ir.Construct) -> Type:
    made, given = inst.type, [operand.type for operand in inst.operands]
    match made:
        case Vector(element, size):
            sizes = [part.size if isinstance(part, Vector) else 1 for part in given]
            fits = all(
                part is element or (isinstance(part, Vector) and part.element is element) for part in given
            )
            fits = fits and sum(sizes) in (1, size)
        case Matrix(element, columns, rows):
            fits = given in ([made.column] * columns, [element] * (columns * rows))
        case SubgroupMatrix(element=element):
            fits = given == [element]
        case Array() | Struct():
            fits = len(given) == element_count(made)
            fits = fits and all(part is element_type(made, index) for index, part in enumerate(given))
        case _:
            fits = False
    if not fits or not is_constructible(made):
        raise IRError(f"{made} cannot be constructed from {listed(given)}")
    return made


def _convert(inst: Instruction) -> Type:
    source, made = inst.operands[0].type, inst.type
    fits = isinstance(made, Scalar | Vector | Matrix) and type(source) is type(made)
    if not fits or shape_of(source) != shape_of(made):
        raise IRError(f"{source} cannot be converted to {made}")
    return made


def _bitcast(inst: ir.Bitcast) -> Type:
    both = inst.operand.type, inst.type
    fits = all(isinstance(side, Scalar | Vector) and scalar_of(side) is not BOOL for side in both)
    if not fits or size_of(both[0]) != size_of(both[1]):
        raise IRError(f"{both[0]} cannot be bitcast to {both[1]}")
    return inst.type


def _intrinsic(inst: ir.Intrinsic) -> Type:
    if inst.opcode not in INTRINSICS:
        raise IRError(f"unknown intrinsic '{inst.opcode}'")
    meaning = INTRINSICS[inst.opcode]
    if meaning == CONVERT and len(inst.operands) != 1:
        raise IRError(f"{inst.opcode} takes one operand")
    result = _convert(inst) if meaning == CONVERT else overload_type(meaning, inst.operands)
    first, last = inst.operands[0].type, inst.operands[-1].type
    if inst.opcode in _PRODUCTS:
        fits = (type(first), type(last)) == _PRODUCTS[inst.opcode]
    elif meaning == CONVERT:
        fits = scalar_of(first) in FLOATS and scalar_of(result) in _INTEGER_RESULTS[inst.opcode]
    else:
        alike = not isinstance(meaning, Op) or shape_of(first) == shape_of(last)
        fits = alike and scalar_of(result) in _INTEGER_RESULTS.get(inst.opcode, INTEGERS)
    if not fits:
        raise IRError(f"{inst.opcode} does not take {listed([operand.type for operand in inst.operands])}")
    return result


def _var(inst: ir.Var) -> Type:
    if not isinstance(inst.type, Pointer):
        raise IRError(f"a variable's type is a pointer, not {inst.type}")
    space = inst.type.space
    if space in (Space.FUNCTION, Space.PRIVATE):
        expect("the variable", inst.operands, [stored_type(inst)] * bool(inst.operands))
    elif inst.operands:
        raise IRError(f"a {space} variable takes no initializer")
    return inst.type


def _override(inst: ir.Override) -> Type:
    if inst.type not in SCALARS.values():
        raise IRError(f"an override is a scalar, not {inst.type}")
    expect("the override", inst.operands, [inst.type] * bool(inst.operands or inst.derived))
    return inst.type


def _store(inst: ir.Store) -> Type:
    pointer, value = inst.operands
    if value.type is not (stored := stored_type(pointer)):
        expect(f"a store to {pointer.type}", [value], [stored])
    if isinstance(pointer.type, Pointer) and pointer.type.access is not AccessMode.READ_WRITE:
        raise IRError(f"{pointer.type} is read-only")
    return VOID


def _call(inst: ir.Call) -> Type:
    expect(f"'{inst.callee.name}'", inst.operands, [parameter.type for parameter in inst.callee.parameters])
    return inst.callee.return_type


def _operator(inst: ir.Binary | ir.Unary) -> Type:
    if not isinstance(inst.op, Op):
        raise IRError(f"an operator is a member of Op, such as Op.ADD, not {inst.op!r}")
    return overload_type(inst.op, inst.operands)


def _builtin(inst: ir.Builtin) -> Type:
    if not isinstance(inst.builtin, str):
        raise IRError(f"a builtin is known by its name, a str, not by {inst.builtin}")
    return overload_type(inst.builtin, inst.operands, inst.template)


def _if(inst: ir.If) -> Type:
    expect("if", inst.operands, [BOOL])
    return VOID


def _switch(inst: ir.Switch) -> Type:
    selector = inst.selector.type
    if not isinstance(selector, Scalar) or not selector.is_integer:
        raise IRError(f"a switch's selector is an integer, not {selector}")
    values = [value for case in inst.cases for value in case]
    if None not in values or len(set(values)) != len(values) or not all(inst.cases):
        raise IRError("a switch needs one default, a selector for each case, and no selector twice")
    if len(values) > limits.CASE_SELECTORS:
        raise IRError(f"a switch has at most {limits.CASE_SELECTORS:,} selectors")
    if not all(value is None or selector.min <= value <= selector.max for value in values):
        raise IRError(f"a case's selector is out of {selector}'s range")
    return VOID


def _loop(inst: ir.Loop) -> Type:
    expect("the loop", inst.operands, [parameter.type for parameter in inst.body.parameters])
    return VOID


_RULES: dict[type[Instruction], tuple[int | None, Callable[[Any], Type]]] = {
    ir.Binary: (2, _operator),
    ir.Unary: (1, _operator),
    ir.Access: (None, lambda inst: access_type(inst.base.type if inst.operands else VOID, inst.indices)),
    ir.Swizzle: (1, lambda inst: swizzle_type(inst.base.type, inst.components)),
    ir.Construct: (None, _construct),
    ir.Convert: (1, _convert),
    ir.Bitcast: (1, _bitcast),
    ir.Let: (1, lambda inst: inst.operand.type),
    ir.Mention: (1, lambda inst: VOID),
    ir.Var: (None, _var),
    ir.Override: (None, _override),
    ir.Load: (1, lambda inst: loaded_type(inst.pointer)),
    ir.Store: (2, _store),
    ir.Call: (None, _call),
    ir.Builtin: (None, _builtin),
    ir.Intrinsic: (None, _intrinsic),
    ir.Discard: (0, lambda inst: VOID),
    ir.If: (1, _if),
    ir.Switch: (1, _switch),
    ir.Loop: (None, _loop),
}


def check(inst: Instruction) -> None:
    """Raises IRError unless the type suits the operands. Terminators depend on their place: see `verify`."""
    if isinstance(inst, ir.Terminator):
        return
    if type(inst) not in _RULES:
        raise IRError(f"{type(inst).__name__} is not an instruction of the IR")
    count, rule = _RULES[type(inst)]
    if count is not None and len(inst.operands) != count:
        raise IRError(f"expected {count} operand{'s' * (count != 1)}, not {len(inst.operands)}")
    if (expected := rule(inst)) is not inst.type:
        raise IRError(f"the result is {expected}, not {inst.type}")
