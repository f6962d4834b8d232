"""Expressions, evaluated in the spec's order. The tree is typed, so nothing here infers or checks a type."""

from __future__ import annotations

from collections.abc import Callable, Generator
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

from shaderir import ir
from shaderir.core import limits
from shaderir.core.diagnostics import Span
from shaderir.core.operators import Op
from shaderir.core.types import BOOL, U32, Type
from shaderir.core.unwinding import Steps, unwind
from shaderir.parser.builder import too_deep_control
from shaderir.resolver import tree

_I = TypeVar("_I", bound=ir.Instruction)
_Steps: TypeAlias = Steps[tree.Expression, ir.Value]


class ExpressionLowering:
    """A reference lowers to its pointer, so `&` and `*` leave nothing.

    A method yields each operand that it needs, and is sent that operand's value.
    """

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
        return unwind(self.begin(node), self.begin)

    def begin(self, node: tree.Expression) -> ir.Value | _Steps:
        if node.stage == tree.OVERRIDE and self.hoisting:
            return self.hoisted(node)
        return _HANDLERS[type(node)](self, node)

    def hoisted(self, node: tree.Expression) -> _Steps:
        block, depth = self.block, self.depth
        self.block, self.depth, self.hoisting = self.module.root, 0, False
        value = yield node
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

    def operand(self, node: tree.AddressOf | tree.Deref) -> _Steps:
        return (yield node.operand)

    def load(self, node: tree.Load) -> _Steps:
        return self.emit(ir.Load(node.type, [(yield node.operand)]), node.span)

    def convert(self, node: tree.Convert) -> _Steps:
        return self.emit(ir.Convert(node.type, [(yield node.operand)]), node.span)

    def bitcast(self, node: tree.Bitcast) -> _Steps:
        return self.emit(ir.Bitcast(node.type, [(yield node.operand)]), node.span)

    def unary(self, node: tree.Unary) -> _Steps:
        return self.emit(ir.Unary(node.type, node.op, (yield node.operand)), node.span)

    def binary(self, node: tree.Binary) -> _Steps:
        lhs = yield node.lhs
        return self.emit(ir.Binary(node.type, node.op, lhs, (yield node.rhs)), node.span)

    def short_circuit(self, node: tree.ShortCircuit) -> _Steps:
        if self.depth >= limits.CONTROL_DEPTH:
            raise too_deep_control(node.span)
        branch = self.emit(ir.If((yield node.lhs), [BOOL]), node.span)
        outer, is_or = self.block, node.op is Op.OR
        undecided, decided = reversed(branch.blocks) if is_or else branch.blocks
        self.block = decided
        self.emit(ir.Yield([ir.Constant.of(BOOL, is_or)]), node.span)
        self.block = undecided
        self.depth += 1
        self.emit(ir.Yield([(yield node.rhs)]), node.span)
        self.depth -= 1
        self.block = outer
        return branch.results[0]

    def access(self, node: tree.Index | tree.Member) -> _Steps:
        """A whole chain of indices and members makes one instruction."""
        steps: list[tree.Expression | int] = []
        base: tree.Expression = node
        while base.stage == node.stage:
            if isinstance(base, (tree.Index, tree.Member)):
                steps.append(base.index)
                base = base.base
            elif isinstance(base, (tree.AddressOf, tree.Deref)):
                base = base.operand
            else:
                break
        operands = [(yield base)]
        for step in reversed(steps):
            operands.append(_member_index(step) if isinstance(step, int) else (yield step))
        return self.emit(ir.Access(node.reference or node.type, operands), node.span)

    def swizzle(self, node: tree.Swizzle) -> _Steps:
        return self.emit(ir.Swizzle(node.type, (yield node.base), node.components), node.span)

    def arguments(
        self, node: tree.Construct | tree.Call | tree.BuiltinCall
    ) -> Generator[tree.Expression, ir.Value, list[ir.Value]]:
        values = []
        for argument in node.arguments:
            values.append((yield argument))
        return values

    def construct(self, node: tree.Construct) -> _Steps:
        arguments = yield from self.arguments(node)
        return self.emit(ir.Construct(node.type, arguments), node.span)

    def call(self, node: tree.Call) -> _Steps:
        self.called.add(node.function)
        arguments = yield from self.arguments(node)
        return self.emit(ir.Call(self.functions[node.function], arguments), node.span)

    def builtin(self, node: tree.BuiltinCall) -> _Steps:
        arguments = yield from self.arguments(node)
        return self.emit(ir.Builtin(node.type, node.name, arguments, node.template), node.span)


@lru_cache(maxsize=256)
def _member_index(index: int) -> ir.Constant:
    return ir.Constant.of(U32, index)


_HANDLERS: dict[type[tree.Expression], Callable[[ExpressionLowering, Any], ir.Value | _Steps]] = {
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
