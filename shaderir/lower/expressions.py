"""Expressions, evaluated in the spec's order. The tree is typed, so nothing here infers or checks a type."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from shaderir import ir
from shaderir.core import limits
from shaderir.core.diagnostics import Span
from shaderir.core.operators import Op
from shaderir.core.types import BOOL, U32, Type
from shaderir.parser.builder import too_deep_control
from shaderir.resolver import tree

_I = TypeVar("_I", bound=ir.Instruction)


class ExpressionLowering:
    """A reference lowers to its pointer, so `&` and `*` leave nothing."""

    def __init__(self) -> None:
        self.module = ir.Module()
        self.block = self.module.root
        self.depth = 0  # Of control flow around `block`.
        self.hoisting = False  # Whether an override-expression has to move out to the root block.
        self.values: dict[tree.Declaration, ir.Value] = {}
        self.functions: dict[tree.Function, ir.Function] = {}
        self.called: set[tree.Function] = set()  # By the current function.
        self.constants: dict[tuple[int, Type], ir.Constant] = {}

    def emit(self, inst: _I, span: Span) -> _I:
        inst.span = span
        self.block.insert(inst)
        return inst

    def expression(self, node: tree.Expression) -> ir.Value:
        if node.stage != tree.OVERRIDE or not self.hoisting:
            return _HANDLERS[node.__class__](self, node)
        block, depth = self.block, self.depth
        self.block, self.depth, self.hoisting = self.module.root, 0, False
        value = _HANDLERS[node.__class__](self, node)
        self.block, self.depth, self.hoisting = block, depth, True
        return value

    def constant(self, node: tree.Constant) -> ir.Value:
        """Every use of one `const` shares its data, which may be large, so it is wrapped only once."""
        key = id(node.data), node.type
        if key not in self.constants:
            self.constants[key] = ir.Constant(node.type, node.data)
        return self.constants[key]

    def name(self, node: tree.Name) -> ir.Value:
        return self.values[node.declaration]

    def operand(self, node: tree.AddressOf | tree.Deref) -> ir.Value:
        return self.expression(node.operand)

    def load(self, node: tree.Load) -> ir.Value:
        return self.emit(ir.Load(node.type, [self.expression(node.operand)]), node.span)

    def convert(self, node: tree.Convert) -> ir.Value:
        return self.emit(ir.Convert(node.type, [self.expression(node.operand)]), node.span)

    def bitcast(self, node: tree.Bitcast) -> ir.Value:
        return self.emit(ir.Bitcast(node.type, [self.expression(node.operand)]), node.span)

    def unary(self, node: tree.Unary) -> ir.Value:
        return self.emit(ir.Unary(node.type, node.op, self.expression(node.operand)), node.span)

    def binary(self, node: tree.Binary) -> ir.Value:
        lhs = self.expression(node.lhs)
        return self.emit(ir.Binary(node.type, node.op, lhs, self.expression(node.rhs)), node.span)

    def short_circuit(self, node: tree.ShortCircuit) -> ir.Value:
        if self.depth >= limits.CONTROL_DEPTH:
            raise too_deep_control(node.span)
        branch = self.emit(ir.If(self.expression(node.lhs), [BOOL]), node.span)
        outer, is_or = self.block, node.op is Op.OR
        undecided, decided = reversed(branch.blocks) if is_or else branch.blocks
        self.block = decided
        self.emit(ir.Yield([ir.Constant.of(BOOL, is_or)]), node.span)
        self.block = undecided
        self.depth += 1
        self.emit(ir.Yield([self.expression(node.rhs)]), node.span)
        self.depth -= 1
        self.block = outer
        return branch.results[0]

    def access(self, node: tree.Index | tree.Member) -> ir.Value:
        """A whole chain of indices and members makes one instruction."""
        steps: list[tree.Expression | int] = []
        base: tree.Expression = node
        while base.stage == node.stage:
            if isinstance(base, tree.Index | tree.Member):
                steps.append(base.index)
                base = base.base
            elif isinstance(base, tree.AddressOf | tree.Deref):
                base = base.operand
            else:
                break
        operands = [self.expression(base)]
        for step in reversed(steps):
            operands.append(_member_index(step) if isinstance(step, int) else self.expression(step))
        return self.emit(ir.Access(node.reference or node.type, operands), node.span)

    def swizzle(self, node: tree.Swizzle) -> ir.Value:
        return self.emit(ir.Swizzle(node.type, self.expression(node.base), node.components), node.span)

    def arguments(self, node: tree.Construct | tree.Call | tree.BuiltinCall) -> list[ir.Value]:
        return [self.expression(argument) for argument in node.arguments]

    def construct(self, node: tree.Construct) -> ir.Value:
        return self.emit(ir.Construct(node.type, self.arguments(node)), node.span)

    def call(self, node: tree.Call) -> ir.Value:
        self.called.add(node.function)
        return self.emit(ir.Call(self.functions[node.function], self.arguments(node)), node.span)

    def builtin(self, node: tree.BuiltinCall) -> ir.Value:
        return self.emit(ir.Builtin(node.type, node.name, self.arguments(node), node.template), node.span)


@lru_cache(maxsize=256)
def _member_index(index: int) -> ir.Constant:
    return ir.Constant.of(U32, index)


_HANDLERS: dict[type[tree.Expression], Callable[[ExpressionLowering, Any], ir.Value]] = {
    tree.Constant: ExpressionLowering.constant,
    tree.Name: ExpressionLowering.name,
    tree.AddressOf: ExpressionLowering.operand,
    tree.Deref: ExpressionLowering.operand,
    tree.Load: ExpressionLowering.load,
    tree.Convert: ExpressionLowering.convert,
    tree.Bitcast: ExpressionLowering.bitcast,
    tree.Unary: ExpressionLowering.unary,
    tree.Binary: ExpressionLowering.binary,
    tree.ShortCircuit: ExpressionLowering.short_circuit,
    tree.Index: ExpressionLowering.access,
    tree.Member: ExpressionLowering.access,
    tree.Swizzle: ExpressionLowering.swizzle,
    tree.Construct: ExpressionLowering.construct,
    tree.Call: ExpressionLowering.call,
    tree.BuiltinCall: ExpressionLowering.builtin,
}
