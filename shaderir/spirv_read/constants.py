"""Constants. Specialization constants become overrides, and expressions over those are computed on demand."""

import numpy as np

from shaderir import ir
from shaderir.core import builtins, constants, limits
from shaderir.core.diagnostics import Diagnostic
from shaderir.core.layout import size_of
from shaderir.core.types import (
    BOOL,
    I32,
    U32,
    Scalar,
    SubgroupMatrix,
    Type,
    element_count,
    element_type,
    is_constructible,
)
from shaderir.ir import IRError
from shaderir.spirv_read.binary import Instruction, fits_layout
from shaderir.spirv_read.scope import Scope, ids_used, integer_of, operation_of
from shaderir.spirv_read.sections import Sections, unique_name
from shaderir.spirv_read.types import why_no_value

_SETTABLE = ("SpecConstant", "SpecConstantTrue", "SpecConstantFalse")
OPCODES = {
    *_SETTABLE,
    *("Constant", "ConstantTrue", "ConstantFalse", "ConstantNull", "Undef", "SpecConstantOp"),
    *("ConstantComposite", "SpecConstantComposite"),
}
# What OpSpecConstantOp may do in a shader.
_OPERATIONS = """SConvert UConvert FConvert SNegate Not IAdd ISub IMul UDiv SDiv UMod SRem SMod
ShiftRightLogical ShiftRightArithmetic ShiftLeftLogical BitwiseOr BitwiseXor BitwiseAnd VectorShuffle
CompositeExtract CompositeInsert LogicalOr LogicalAnd LogicalNot LogicalEqual LogicalNotEqual Select IEqual
INotEqual ULessThan SLessThan UGreaterThan SGreaterThan ULessThanEqual SLessThanEqual UGreaterThanEqual
SGreaterThanEqual QuantizeToF16 CooperativeMatrixLengthKHR Bitcast"""


class Constants:
    """`taken` holds the names of the module's overrides and bindings."""

    def __init__(self, root: Scope, taken: dict[str, int]) -> None:
        self.root, self.globals, self.taken = root, root.globals, taken
        self.sections = root.globals.sections
        self.by_spec_id: dict[int, ir.Override] = {}
        self._spec_names = {  # The first name that each id has.
            self.sections.number(decorations, "SpecId"): name
            for id_, decorations in reversed(self.sections.decorations.items())
            if "SpecId" in decorations and (name := self.sections.names.get(id_))
        }
        self._sizes: dict[ir.Value, ir.Override] = {}

    def declare(self, instruction: Instruction) -> None:
        opcode, (type_id, id_, *operands), _ = instruction
        type_ = self.globals.types[type_id]
        if not isinstance(type_, Type):
            self.globals.unreadable[id_] = why_no_value(type_)
        elif opcode in ("ConstantNull", "Undef"):
            self.globals.constants[id_] = zero(type_)
        elif opcode == "SpecConstantOp" or opcode.endswith("Composite"):
            self._compound(instruction, type_, id_, operands)
        else:
            constant = _scalar(opcode, type_, operands)
            spec_id = self.sections.number(self.sections.decorations[id_], "SpecId")
            if opcode in _SETTABLE and spec_id is not None:
                self.globals.overrides[id_] = self._override(id_, spec_id, constant)
            else:
                self.globals.constants[id_] = constant

    def _compound(self, instruction: Instruction, type_: Type, id_: int, operands: list[int]) -> None:
        known = self.globals.constants
        is_composite = instruction.opcode != "SpecConstantOp"
        if is_composite and not isinstance(type_, SubgroupMatrix) and all(part in known for part in operands):
            known[id_] = self._composite(type_, operands)
            return
        opcode, words = operation_of(instruction)
        if not is_composite and not (opcode in _OPERATIONS.split() and fits_layout(opcode, words)):
            self.globals.unreadable[id_] = f"OpSpecConstantOp cannot compute this Op{opcode}"
            return
        defined = known, self.globals.overrides, self.globals.expressions, self.globals.unreadable
        for used in ids_used(opcode, words):
            if not any(used in table for table in (*defined, self.globals.types.declared)):
                raise IRError(f"%{used} is not a constant that is declared before this")
        self.globals.expressions[id_] = instruction

    def _composite(self, type_: Type, part_ids: list[int]) -> ir.Constant:
        parts = [self.globals.constants[part] for part in part_ids]
        if not parts:
            return zero(type_)
        fits = len(parts) == element_count(type_)
        if not (fits and all(part.type is element_type(type_, index) for index, part in enumerate(parts))):
            raise IRError(f"these are not the elements of {type_}")
        return ir.Constant(type_, constants.compose(type_, [part.data for part in parts]))

    def _override(self, id_: int, spec_id: int, default: ir.Constant) -> ir.Value:
        """Constants that share an id share an override.

        GLSL makes such pairs from `local_size_x_id = 0` and `constant_id = 0`. An override has one default,
        so it takes that of the constant with a name, which is the one that the author wrote.
        """
        b, name = self.root.b, self.sections.names.get(id_)
        override = self.by_spec_id.get(spec_id)
        if override is None:
            # A number that is too large for an override's id can still set it, as its name.
            has_id = spec_id <= limits.OVERRIDE_ID
            label = self._spec_names.get(spec_id, f"constant_{spec_id}") if has_id else str(spec_id)
            override = b.override(default.type, unique_name(label, self.taken), default)
            override.id = spec_id if has_id else None
            self.by_spec_id[spec_id] = override
        elif name and name == self._spec_names[spec_id]:
            override.set_operand(0, self._reinterpreted(default, override.type))
        elif name and override.default != self._reinterpreted(default, override.type):
            message = f"'{name}' shares its id with '{override.name}', and takes the default of that"
            self.globals.module.warnings.append(Diagnostic(message, b.span, "warning"))
        is_truth = BOOL in (override.type, default.type)
        return b.convert(default.type, override) if is_truth else b.bitcast(default.type, override)

    @staticmethod
    def _reinterpreted(constant: ir.Constant, type_: Type) -> ir.Constant:
        if BOOL in (constant.type, type_):
            return ir.Constant.of(type_, bool(constant.value))
        if size_of(constant.type) != size_of(type_):
            raise IRError(f"constants of {type_} and {constant.type} cannot share an id")
        return ir.Constant(type_, builtins.bitcast(constant.data, constant.type, type_, strict=False))

    def extent(self, id_: int) -> int | str:
        return self.extent_of(self.root.value(id_))

    def extent_of(self, value: ir.Value, type_: Type | None = None) -> int | str:
        """A size as a number, or as the name of an override, which has `type_` if that is given."""
        if integer_of(value.type) is not value.type:
            raise IRError(f"a size is one integer, not {value.type}")
        if isinstance(value, ir.Constant):
            return int(value.value)
        if value.type not in ((type_,) if type_ else (I32, U32)):
            value = self.root.b.convert(U32, value)
        if value not in self._sizes:
            self._sizes[value] = value if isinstance(value, ir.Override) else self._named(value)
        name = str(self._sizes[value].name)
        self.globals.sizes[name] = self._sizes[value]
        return name

    def _named(self, value: ir.Value) -> ir.Override:
        override = self.root.b.override(value.type, unique_name(value.name or "size", self.taken), value)
        override.derived = True
        return override


def check_sizes(sections: Sections) -> None:
    """A composite may repeat another, so a few instructions can stand for billions of elements."""
    elements: dict[int, int] = {}
    total = 0
    for instruction in sections.declarations:
        if instruction.opcode.endswith("ConstantComposite"):
            _, id_, *parts = instruction.operands
            elements[id_] = sum([elements.get(part, 1) for part in parts])
            total += elements[id_]
            if elements[id_] > limits.CONSTANT_ELEMENTS or total > limits.MODULE_CONSTANT_ELEMENTS:
                sections.current = instruction
                each, in_all = limits.CONSTANT_ELEMENTS, limits.MODULE_CONSTANT_ELEMENTS
                raise IRError(f"constants have at most {each:,} elements each, and {in_all:,} in all")


def zero(type_: Type) -> ir.Constant:
    """Also what OpUndef gives, since any value will do."""
    if not is_constructible(type_):
        raise IRError(f"there are no values of {type_}")
    return ir.Constant.zero(type_)


def _scalar(opcode: str, type_: Type, words: list[int]) -> ir.Constant:
    is_truth = opcode.endswith(("True", "False"))
    if not isinstance(type_, Scalar) or is_truth != (type_ is BOOL):
        raise IRError(f"this is not a constant of {type_}")
    if is_truth:
        return ir.Constant.of(BOOL, opcode.endswith("True"))
    if len(words) != (type_.bits + 31) // 32:
        raise IRError(f"a constant of {type_} cannot have {len(words)} words")
    return ir.Constant(type_, np.array(words, "<u4").view(type_.dtype)[0, ...])
