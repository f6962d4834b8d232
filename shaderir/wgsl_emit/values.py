"""Decides which of a function's values are written inside the expression that uses them."""

from collections.abc import Mapping

from shaderir.core import builtins
from shaderir.core.types import I32, U32, VOID, Pointer, Space, Struct, is_handle
from shaderir.ir import instructions as ir
from shaderir.ir.values import Block, Constant, Function, Instruction, Value
from shaderir.wgsl_emit import syntax
from shaderir.wgsl_emit.expressions import ExpressionWriter
from shaderir.wgsl_emit.spelling import Speller
from shaderir.wgsl_emit.statements import Simple, Statement
from shaderir.wgsl_emit.syntax import Effect, Expr, Level
from shaderir.wgsl_emit.usage import (
    Effects,
    consumers,
    is_path,
    is_update,
    keeps_name,
    only_taken_apart,
    points_to_component,
)

_LONGEST_OPERAND = 90  # In characters, which bounds the depth of an expression as well.
_COMPOUND = (Level.PRODUCT, Level.SUM, Level.SHIFT, Level.BITWISE)


class ValueWriter(ExpressionWriter):
    """A value with no name and one use in its own block waits for that use, and is written there.

    If something that it may not pass comes first, it gets a `let` after all. So the values that wait and
    have an effect are always either some reads or a single write. A local variable's value is exempt
    where nothing can change it before its use, as in `x + random()`.
    """

    def __init__(self, speller: Speller, effects: Effects, outer: Mapping[Value | Function, Expr]) -> None:
        super().__init__(speller)
        self.effects = effects
        self.outer = outer
        self.statements: list[Statement] = []
        self.spelt: dict[Value, Expr] = {}  # A pointer is spelt as the reference that it stands for.
        self.waiting: dict[Value, int] = {}  # Values not yet written out, with how many uses each has left.
        self.ordered: dict[Value, None] = {}  # The waiting values that have an effect.
        self.sequels: dict[Block | None, Block] = {}  # Continuing blocks that their body only runs on into.

    def operand(self, value: Value) -> Expr:
        if isinstance(value.type, Pointer) and value.type.space is Space.HANDLE:
            return self.reference(value)  # A handle has no address, so it is named without `&`.
        if isinstance(value.type, Pointer):
            if points_to_component(value):
                span = value.span if isinstance(value, Instruction) else None
                raise syntax.inexpressible("a pointer to a vector's component", span)
            return syntax.address(self.reference(value))
        if value in self.waiting and self.is_too_long(value):
            self.bind(value)
        return self.whole(value)

    def is_too_long(self, value: Value) -> bool:
        return len(self.spelt[value].text) > _LONGEST_OPERAND

    def whole(self, value: Value) -> Expr:
        """The value, however long its text."""
        if isinstance(value, Constant):
            return self.speller.constant(value, lambda bits: self.let("bits", bits))
        if value not in self.waiting:
            return self.spelt.get(value) or self.outer[value]
        self.waiting[value] -= 1
        if self.waiting[value]:
            return self.spelt[value]
        del self.waiting[value]
        self.ordered.pop(value, None)
        return self.spelt.pop(value)

    def reference(self, pointer: Value) -> Expr:
        while isinstance(pointer, ir.Let) and is_path(pointer):
            pointer = pointer.operand
        if isinstance(pointer, ir.Access) and is_path(pointer):
            return self.referent(pointer)
        return self.whole(pointer)

    def referent(self, access: ir.Access) -> Expr:
        assert isinstance(access.base.type, Pointer)
        return self.element(self.reference(access.base), access.base.type.store, access.indices)

    def at_run_time(self, expr: Expr, value: Value) -> Expr:
        if expr.runtime:
            return expr
        return self.let(f"{value.name}_value" if value.name else None, expr)

    def let(self, hint: str | None, expr: Expr) -> Expr:
        name = self.speller.names.fresh(hint)
        self.statements.append(Simple(f"let {name} = {expr.text}", declares=name))
        return Expr(name)

    def bind(self, value: Value) -> None:
        """Ends a value's wait, with a `let`."""
        del self.waiting[value]
        self.ordered.pop(value, None)
        self.spelt[value] = self.let(value.name, self.spelt[value])

    def make_way(self, effect: Effect) -> None:
        """Binds the waiting values that may not come after something with this effect."""
        if effect and self.ordered:
            first = self.spelt[next(iter(self.ordered))]
            for value in list(self.ordered) if Effect.WRITE in (effect, first.effect) else ():
                self.bind(value)

    def state(self, text: str, effect: Effect, *, assigns: bool = False) -> None:
        self.make_way(effect)
        self.statements.append(Simple(text, assigns=assigns))

    def define(self, value: Value, expr: Expr, block: Block | None, *, must_use: bool = True) -> None:
        """Gives a value its form: a statement of its own, a `let`, or a place in its user's text."""
        self.make_way(expr.effect)
        if is_handle(value.type) and (value.name or value.uses):
            self.speller.requires.add("texture_and_sampler_let")
        users = consumers(value, 2)
        if value.name is None and not users:
            self.state(f"_ = {expr.text}" if must_use else expr.text, Effect.NONE)
        elif isinstance(value.type, Pointer):
            self.spelt[value] = syntax.unary("*", self.let(value.name or "p", expr))
        elif not (keeps_name(value) or isinstance(value, ir.Let)) and self.can_wait(users, expr, block):
            self.spelt[value], self.waiting[value] = expr, len(users)
            if expr.effect:
                self.ordered[value] = None
        else:
            self.spelt[value] = self.let(value.name, expr)

    def can_wait(self, users: list[Instruction], expr: Expr, block: Block | None) -> bool:
        if any(user.block not in (block, self.sequels.get(block)) for user in users):
            return False
        return len(users) == 1 or (expr.effect is not Effect.WRITE and is_update(users))

    def plain(self, inst: Instruction) -> None:
        """Any instruction that neither owns a block nor ends one."""
        match inst:
            case ir.Var(initializer):
                self.variable(inst, initializer)
            case ir.Store(pointer, value):
                self.assign(self.reference(pointer), self.whole(value), value)
            case ir.Discard():
                self.state("discard", Effect.WRITE)
            case ir.Mention(operand):
                expr = self.operand(operand)
                self.state(f"_ = {expr.text}", expr.effect)
            case ir.Load(pointer) if is_handle(inst.type) and inst.uses:
                self.spelt[inst] = self.reference(pointer)  # A handle never changes, so it needs no `let`.
            case ir.Load(pointer) if inst.name is None and self.effects.passes_calls(inst):
                self.spelt[inst] = self.reference(pointer)._replace(effect=Effect.READ)
                self.waiting[inst] = 1
            case _ if not is_path(inst):
                expr = self.value_of(inst)
                entry = builtins.lookup(inst.builtin) if isinstance(inst, ir.Builtin) else None
                must_use = entry.must_use if entry else not isinstance(inst, ir.Call)
                expr = expr._replace(effect=max(expr.effect, self.effects.of(inst)))
                if inst.type is VOID:
                    self.state(expr.text, expr.effect)
                elif entry and isinstance(inst.type, Struct) and not only_taken_apart(inst):
                    self.define(inst, self.repacked(expr, inst.type), inst.block)
                else:
                    self.define(inst, expr, inst.block, must_use=must_use)

    def value_of(self, inst: Instruction) -> Expr:
        match inst:
            case ir.Load(pointer):
                return self.reference(pointer)
            case ir.Let(operand):
                return self.operand(operand) if isinstance(inst.type, Pointer) else self.whole(operand)
            case ir.Access() if isinstance(inst.type, Pointer):
                return syntax.address(self.referent(inst))
            case ir.Call(callee, arguments):
                made = syntax.call(self.outer[callee].text, [self.operand(part) for part in arguments])
                return made._replace(runtime=True)
        return self.expression(inst)

    def repacked(self, result: Expr, struct: Struct) -> Expr:
        """The type of a builtin's result cannot be named, so a struct of ours takes over where it must be."""
        self.make_way(result.effect)
        held = self.let("result", result)
        members = [syntax.member(held, name) for name in self.speller.members(struct)]
        return syntax.call(self.speller.type(struct), members)

    def variable(self, inst: ir.Var, initializer: Value | None) -> None:
        first = None if initializer is None else self.whole(initializer)
        self.make_way(first.effect if first else Effect.NONE)
        self.declare_variable(inst, first)

    def declare_variable(self, inst: ir.Var, first: Expr | None) -> None:
        self.spelt[inst] = self.declare(inst.name, first or self.speller.type(inst.type.store))

    def declare(self, hint: str | None, first: Expr | str) -> Expr:
        """A variable, from its first value or else its type."""
        name = self.speller.names.fresh(hint)
        rest = f" = {first.text}" if isinstance(first, Expr) else f": {first}"
        self.statements.append(Simple(f"var {name}{rest}", declares=name))
        return Expr(name)

    def assign(self, target: Expr, expr: Expr, value: Value) -> None:
        text = f"{target.text} = {expr.text}"
        if expr.level in _COMPOUND and expr.operands and expr.operands[0].text == target.text:
            step = expr.operands[1].text
            counts = step in ("1", "1u") and expr.operator in "+-" and value.type in (I32, U32)
            if counts:
                text = syntax.within(Level.PRIMARY, target) + expr.operator * 2
            else:
                text = f"{target.text} {expr.operator}= {step}"
        self.state(text, Effect.WRITE, assigns=True)
