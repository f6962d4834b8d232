"""Turns the instructions that give values into expressions."""

from abc import ABC, abstractmethod

import numpy as np

from shaderir.core import builtins
from shaderir.core.operators import Op
from shaderir.core.types import Array, Struct, Type, Vector, element_count, element_type, scalar_of
from shaderir.ir import instructions as ir
from shaderir.ir.intrinsics import CONVERT, INTRINSICS
from shaderir.ir.values import Constant, Instruction, Module, Value
from shaderir.wgsl_emit import syntax
from shaderir.wgsl_emit.spelling import LOWERED, Speller
from shaderir.wgsl_emit.syntax import Expr

_NEVER_REFUSED = {Op.AND, Op.OR, Op.XOR, Op.NOT, Op.COMPLEMENT, Op.EQ, Op.NE, Op.LT, Op.LE, Op.GT, Op.GE}
_NEVER_REFUSED_BUILTINS = {"select", "min", "max", "all", "any"}


class ExpressionWriter(ABC):
    """WGSL evaluates constants and overrides early, and refuses `x / 0`, `a[9]` or an overflow there. The IR
    gives each its run-time meaning, so such an operand goes through `at_run_time` first."""

    def __init__(self, speller: Speller) -> None:
        self.speller = speller

    @abstractmethod
    def operand(self, value: Value) -> Expr: ...

    @abstractmethod
    def at_run_time(self, expr: Expr, value: Value) -> Expr: ...

    def expression(self, inst: Instruction) -> Expr:
        match inst:
            case ir.Access(base, indices):
                return self.element(self.operand(base), base.type, indices)
            case ir.Swizzle(base, components):
                return syntax.member(self.operand(base), "".join(["xyzw"[index] for index in components]))
            case ir.Construct(arguments):
                if isinstance(inst.type, Vector) and arguments == arguments[:1] * inst.type.size:
                    arguments = arguments[:1]
                return syntax.call(self.speller.type(inst.type), [self.operand(part) for part in arguments])
            case ir.Bitcast():
                return syntax.call(self.speller.bitcast(inst.type), self.arguments(inst, CONVERT))
            case ir.Convert():
                return self.operation(inst, CONVERT)
            case ir.Binary(op) | ir.Unary(op):
                return self.operation(inst, op)
            case ir.Builtin(name):
                return self.operation(inst, name)
            case ir.Intrinsic(opcode):
                return self.operation(inst, INTRINSICS[opcode])
        raise syntax.inexpressible(f"a '{type(inst).__name__.lower()}' here", inst.span)

    def element(self, base: Expr, type_: Type, indices: list[Value]) -> Expr:
        for index in indices:
            position, count = ir.constant_index(index), element_count(type_)
            if isinstance(type_, Array) and count is None:
                count = 2**31 if type_.count is None else 1  # An override may be as small as that.
            if _is_override_expression(index):
                base = syntax.subscript(base, self.operand(index))
            elif position is None or not 0 <= position < (count or 0):
                base = syntax.subscript(base, self.at_run_time(self.operand(index), index))
            elif isinstance(type_, Struct):
                base = syntax.member(base, self.speller.members(type_)[position])
            elif isinstance(type_, Vector):
                base = syntax.member(base, "xyzw"[position])
            else:
                base = syntax.subscript(base, self.index_literal(index, position))
            type_ = element_type(type_, position or 0)
        return base

    def index_literal(self, index: Value, position: int) -> Expr:
        return Expr(str(position), runtime=False)

    def operation(self, inst: Instruction, name: Op | str) -> Expr:
        arguments = self.arguments(inst, name)
        if isinstance(name, Op):
            if len(arguments) == 1:
                return syntax.unary(name.symbol, *arguments)
            scalar = scalar_of(inst.operands[0].type)
            return syntax.binary(name.symbol, *arguments, ordered=bool(scalar and not scalar.is_float))
        entry = builtins.lookup(name)
        if entry is None:
            return syntax.call(self.speller.type(inst.type), arguments)
        if name.startswith("__"):
            raise syntax.inexpressible(f"the SPIR-V instruction '{name}'{LOWERED}", inst.span)
        self.speller.enables.add(entry.enable)
        if name == "textureBarrier":
            self.speller.requires.add("readonly_and_readwrite_storage_textures")
        if name.startswith(("dot4", "pack4x", "unpack4x")) and not name.endswith("norm"):
            self.speller.requires.add("packed_4x8_integer_dot_product")
        if name == "print" and _template(inst):
            return syntax.call(self.speller.word(name), [Expr(f'"{_template(inst)[0]}"'), *arguments])
        template = ", ".join(
            self.speller.word(item) if isinstance(item, str) else self.speller.type(item)
            for item in _template(inst)
        )
        made = syntax.call(self.speller.word(name) + (template and f"<{template}>"), arguments)
        return made if entry.const else made._replace(runtime=True)

    def arguments(self, inst: Instruction, name: Op | str) -> list[Expr]:
        values = inst.operands
        arguments = [self.operand(value) for value in values]
        for index in _refusable(inst, name, arguments):
            arguments[index] = self.at_run_time(arguments[index], values[index])
        return arguments


def _is_override_expression(value: Value) -> bool:
    """As a divisor, a shift or an index, one is checked when the pipeline is made, in the IR as in WGSL."""
    return (
        isinstance(value, Instruction) and value.block is not None and isinstance(value.block.owner, Module)
    )


def _template(inst: Instruction) -> tuple[Type | str, ...]:
    return inst.template if isinstance(inst, ir.Builtin) else ()


def _refusable(inst: Instruction, name: Op | str, arguments: list[Expr]) -> list[int]:
    """The operands that WGSL must not know before the shader runs."""
    entry = builtins.lookup(name)
    fixed = []
    if entry and (entry.const_arguments or entry.const_names):
        fixed = entry.constant_positions(builtins.resolve(name, tuple(value.type for value in inst.operands)))
    early = [index for index, argument in enumerate(arguments) if not (argument.runtime or index in fixed)]
    if not early or name in _NEVER_REFUSED or name in _NEVER_REFUSED_BUILTINS:
        return []
    whole = len(early) == len(arguments) and (entry is None or entry.const)
    checked = early
    if isinstance(name, Op):
        checked = [index for index in early if index and not _is_override_expression(inst.operands[index])]
    hidden = []
    while (
        checked and entry and builtins.has_constant_checks(name) and not _passes_checks(inst, name, checked)
    ):
        *checked, last = checked
        hidden.append(last)
    return hidden or early[-1:] * whole


def _passes_checks(inst: Instruction, name: Op | str, early: list[int]) -> bool:
    values, template = inst.operands, _template(inst)
    scalar = scalar_of(inst.type)
    if name in (Op.DIV, Op.REM) and scalar and scalar.is_float:
        return True
    if not all(isinstance(values[index], Constant) for index in early):
        return False
    overload = builtins.resolve(name, tuple([value.type for value in values]), template)
    known = [v.data if isinstance(v, Constant) and index in early else None for index, v in enumerate(values)]
    try:
        with np.errstate(all="ignore"):
            builtins.check_constant_arguments(name, overload, known, template)
    except builtins.EvaluationError:
        return False
    return True
