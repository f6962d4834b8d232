"""Within a statement that a pass has changed, keeps the spelling of the parts that it has not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from shaderir import ir
from shaderir.core import builtins
from shaderir.core.diagnostics import Span
from shaderir.core.operators import Op
from shaderir.core.types import is_handle, scalar_of
from shaderir.parser import ast
from shaderir.source_to_source.matching import Match, override_expression, same_operation
from shaderir.source_to_source.original import holds
from shaderir.source_to_source.scope import Scope
from shaderir.wgsl_emit import syntax
from shaderir.wgsl_emit.control import FunctionWriter
from shaderir.wgsl_emit.spelling import Speller
from shaderir.wgsl_emit.syntax import Expr, Level
from shaderir.wgsl_emit.usage import Effects, is_path

_LONGEST_COPIED = 400  # Characters. A longer expression is put together from its parts, at linear cost.
_MOST_CANDIDATES = 8  # Equal constants that are looked at, for an instruction that a pass has made.
_WRITTEN_AS: dict[type[ir.Instruction], type | tuple[type, ...]] = {
    ir.Binary: ast.Binary,
    ir.Unary: ast.Unary,
    ir.Access: (ast.Index, ast.Member),
    ir.Swizzle: ast.Member,
    **dict.fromkeys([ir.Construct, ir.Convert, ir.Bitcast, ir.Call, ir.Builtin], ast.Call),
}
_COLOURS = str.maketrans("rgba", "xyzw")


class ExpressionKeeper(FunctionWriter):
    def __init__(
        self,
        function: ir.Function,
        speller: Speller,
        effects: Effects,
        outer: Mapping[ir.Value | ir.Function, Expr],
        scope: Scope,
    ) -> None:
        super().__init__(function, speller, effects, outer)
        self.scope, self.original = scope, scope.original
        self.user: ir.Instruction | None = None  # Whose operands are being spelt.
        self.spellings: list[tuple[ir.Value, Expr | None]] = []  # For its constants, in their order.
        self.copying = False  # Whether the text that is being put together will give way to the source's.
        self.unchanged: dict[ir.Value, ir.Instruction] = {}  # Values whose whole expression is as it was.
        self.by_span: dict[Span | None, list[ir.Instruction]] = defaultdict(list)
        for inst in self.positions:
            self.by_span[inst.span].append(inst)

    # Finding an instruction in the source

    def counterpart(self, inst: ir.Instruction) -> ir.Instruction | None:
        """The source's instruction that this one is, though its operands may be others now."""
        found = [old for old in self.original.instructions.get(inst.span, ()) if same_operation(old, inst)]
        return found[0] if len(found) == 1 else None

    def node_of(self, old: ir.Instruction | None) -> ast.Expr | None:
        """The expression that is just this instruction. Some have none, such as the sum in `x += 1`."""
        node = self.original.expressions.get(old.span) if old else None
        if old is None or not isinstance(node, _WRITTEN_AS.get(old.__class__, ())):
            return None
        alike = [inst for inst in self.original.instructions[old.span] if inst.__class__ in _WRITTEN_AS]
        return node if alike == [old] else None

    def is_unchanged(self, inst: ir.Instruction) -> bool:
        """Whether the source's text, with all its operands written in it, gives this value."""
        old, match = self.counterpart(inst), Match()
        if old is None or old.span is None or old.span.end - old.span.start > _LONGEST_COPIED:
            return False
        for old_operand, new in zip(old.operands, inst.operands, strict=True):
            is_inline = old_operand.name is None and isinstance(old_operand, ir.Instruction | ir.Result)
            if not is_inline or override_expression(old_operand):
                same = match.operands(old_operand, new)
            elif isinstance(new, ir.Instruction) and is_path(new):
                same = self.counterpart(new) is old_operand and self.is_unchanged(new)
            else:
                same = self.unchanged.get(new) is old_operand and (new in self.waiting or is_handle(new.type))
            if not same:
                return False
        return match.operations(old, inst) and self.scope.allows(old.span, match.pairs)

    def text_of(self, node: ast.Expr) -> str:
        """The expression's source text. Reserves the predeclared names in it, so that nothing hides them."""
        for use in self.original.free_uses(node.span):
            if use.declaration is None:
                self.speller.word(use.ident.name)
        return self.original.text.spelling(node.span)

    def copied(self, node: ast.Expr, like: Expr) -> Expr:
        """The node's text, for the value that `like` spells."""
        text = self.text_of(node)
        if _is_parenthesized(node):
            return Expr(text, Level.PRIMARY, like.runtime, like.effect)
        if isinstance(node, ast.Binary | ast.Logical):
            operator = node.op.symbol * (2 if isinstance(node, ast.Logical) else 1)
            level = syntax.level_of(operator)
        elif isinstance(node, ast.Unary):
            operator, level = node.op.symbol, Level.UNARY
        else:
            operator, level = "", Level.PRIMARY
        if like.operator == operator:
            return like._replace(text=text, level=level)
        return Expr(text, level, like.runtime, like.effect, operator)

    # Constants

    @contextmanager
    def spelling(self, inst: ir.Instruction, *, copying: bool = False) -> Iterator[None]:
        outer = self.user, self.spellings, self.copying
        self.user, self.spellings, self.copying = inst, self.constants_of(inst), copying
        yield
        self.user, self.spellings, self.copying = outer

    def constants_of(self, inst: ir.Instruction) -> list[tuple[ir.Value, Expr | None]]:
        """The source's text may be abstract, so it is used only where it will get the constant's type."""
        old = self.counterpart(inst)
        if old and not isinstance(old, ir.Access):
            same_types = all(a.type is b.type for a, b in zip(old.operands, inst.operands, strict=True))
            old = old if same_types and self.keeps_declared_type(old) else None
        found: list[tuple[ir.Value, Expr | None]] = []
        for index, operand in enumerate(inst.operands):
            if not isinstance(operand, ir.Constant):
                continue
            if old:
                written = old.operands[index] if old.operands[index] == operand else None
            else:
                written = self.inherited(inst, operand) if _fixes_type(inst, index) else None
            found.append((operand, self.constant_text(written)))
        return found

    def keeps_declared_type(self, old: ir.Instruction) -> bool:
        declaration = self.original.statement_at(old.span)
        if isinstance(old, ir.Let | ir.Var) and isinstance(declaration, ast.Let | ast.Var):
            return declaration.type is None or self.scope.allows(declaration.type.span)
        return True

    def inherited(self, inst: ir.Instruction, constant: ir.Constant) -> ir.Value | None:
        """For an instruction that a pass has made, the same constant in those that it has replaced."""
        found = [
            operand
            for user, operand in self.original.constants_in(inst.span, constant, _MOST_CANDIDATES)
            if not any(same_operation(user, other) for other in self.by_span.get(user.span, ()))
        ]
        spellings = {self.original.constant_spans[id(operand)].text for operand in found}
        return found[0] if len(spellings) == 1 else None

    def constant_text(self, written: ir.Value | None) -> Expr | None:
        node = self.original.expressions.get(self.original.constant_spans.get(id(written)))
        if node is None or not self.scope.allows(node.span):
            return None
        # The resolver makes up a few constants, and gives them the span of the code that needs them.
        uses = self.original.free_uses(node.span)
        if any(use.declaration and self.original.value_of(use.declaration) for use in uses):
            return None
        return self.copied(node, Expr("", runtime=False))

    def next_spelling(self, constant: ir.Value) -> Expr | None:
        for index, (operand, expr) in enumerate(self.spellings):
            if operand is constant:
                del self.spellings[index]
                return expr
        return None

    def whole(self, value: ir.Value) -> Expr:
        if isinstance(value, ir.Constant):
            return self.next_spelling(value) or super().whole(value)
        expr = super().whole(value)
        if (new := override_expression(value)) and (old := self.counterpart(new)):
            match, node = Match(), self.node_of(old)
            if node and match.instructions([old], [new]) and self.scope.allows(node.span, match.pairs):
                return self.copied(node, expr)
        return expr

    def index_literal(self, index: ir.Value, position: int) -> Expr:
        return self.next_spelling(index) or super().index_literal(index, position)

    def at_run_time(self, expr: Expr, value: ir.Value) -> Expr:
        if self.copying:
            return expr
        if isinstance(value, ir.Constant) and not expr.runtime:
            expr = super().whole(value)  # A `let` would not convert an abstract number.
        return super().at_run_time(expr, value)

    # Other values

    def is_too_long(self, value: ir.Value) -> bool:
        """An operand that the source wrote in this statement stays in it."""
        statement = self.original.statement_at(self.user.span) if self.user else None
        inst = value.owner if isinstance(value, ir.Result) else value
        if statement and isinstance(inst, ir.Instruction) and holds(statement.span, inst.span):
            written = statement.span.end - statement.span.start
            return not self.copying and len(self.spelt[value].text) > _LONGEST_COPIED + 2 * written
        return not self.copying and super().is_too_long(value)

    def plain(self, inst: ir.Instruction) -> None:
        old = self.counterpart(inst)
        if old and not is_path(inst) and self.is_unchanged(inst):
            self.unchanged[inst] = old
        with self.spelling(inst, copying=inst in self.unchanged and self.node_of(old) is not None):
            super().plain(inst)

    def value_of(self, inst: ir.Instruction) -> Expr:
        expr = super().value_of(inst)
        return expr if isinstance(inst.type, ir.types.Pointer) else self.restyled(inst, expr)

    def referent(self, access: ir.Access) -> Expr:
        copying = self.is_unchanged(access) and self.node_of(self.counterpart(access)) is not None
        with self.spelling(access, copying=copying):
            return self.restyled(access, super().referent(access))

    def restyled(self, inst: ir.Instruction, expr: Expr) -> Expr:
        """The source's text if nothing in it has changed, and else as much of its manner as still fits."""
        old = self.counterpart(inst)
        node = self.node_of(old)
        if old is None or node is None:
            return expr
        if self.copying:
            return self.copied(node, expr)
        if isinstance(node, ast.Call) and isinstance(inst, ir.Construct | ir.Convert | ir.Bitcast):
            settles_type = not all(isinstance(operand, ir.Constant) for operand in inst.operands)
            same_types = all(a.type is b.type for a, b in zip(old.operands, inst.operands, strict=True))
            if settles_type and same_types and self.scope.allows(node.callee.span):
                is_cast = isinstance(inst, ir.Bitcast)
                callee = self.speller.bitcast(inst.type) if is_cast else self.speller.type(inst.type)
                written = self.text_of(node.callee)
                expr = expr._replace(text=written + expr.text.removeprefix(callee))
        elif isinstance(node, ast.Member) and set(letters := node.member.text) <= set("rgba"):
            same_part = isinstance(inst, ir.Swizzle) or old.operands[-1] == inst.operands[-1]
            if same_part and expr.text.endswith("." + letters.translate(_COLOURS)):
                expr = expr._replace(text=expr.text[: -len(letters)] + letters)
        return _in_parentheses_of(node, expr)

    def define(self, value: ir.Value, expr: Expr, block: ir.Block | None, *, must_use: bool = True) -> None:
        if isinstance(value, ir.Result) and (node := self.original.expressions.get(value.owner.span)):
            expr = _in_parentheses_of(node, expr)
        super().define(value, expr, block, must_use=must_use)

    def assign(self, target: Expr, expr: Expr, value: ir.Value) -> None:
        """Keeps the choice between `x = x + 1`, `x += 1` and `x++`."""
        inst = self.user if isinstance(self.user, ir.Store) else value
        written = self.original.statement_at(inst.span) if isinstance(inst, ir.Instruction) else None
        updates = len(expr.operands) == 2 and expr.operands[0].text == target.text
        if isinstance(written, ast.Assign) and written.op is None:
            self.state(f"{target.text} = {expr.text}", syntax.Effect.WRITE, assigns=True)
        elif (
            isinstance(written, ast.Assign) and written.op and updates and expr.operator == written.op.symbol
        ):
            text = f"{target.text} {expr.operator}= {expr.operands[1].text}"
            self.state(text, syntax.Effect.WRITE, assigns=True)
        else:
            super().assign(target, expr, value)


def _is_parenthesized(node: ast.Expr) -> bool:
    """Parentheses leave no node, but widen the span to before the node's own first token."""
    first = getattr(node, "lhs", None) or getattr(node, "base", None)
    return node.span.text.startswith("(") and (first is None or first.span.start > node.span.start)


def _in_parentheses_of(node: ast.Expr, expr: Expr) -> Expr:
    if expr.level is Level.PRIMARY or not _is_parenthesized(node):
        return expr
    return Expr(f"({expr.text})", Level.PRIMARY, expr.runtime, expr.effect)


def _fixes_type(inst: ir.Instruction, index: int) -> bool:
    """Whether an abstract number, written for this operand, would become the operand's type."""
    if isinstance(inst, ir.Store | ir.Return | ir.Call | ir.Construct):
        return True
    if isinstance(inst, ir.Binary):
        is_overloaded = inst.op not in (Op.SHL, Op.SHR)
    else:
        entry = builtins.lookup(inst.builtin) if isinstance(inst, ir.Builtin) else None
        is_overloaded = bool(entry and entry.const)
    is_choice = isinstance(inst, ir.Builtin) and inst.builtin == "select"
    alike = inst.operands[:2] if is_choice else inst.operands
    has_runtime_operand = not all(isinstance(operand, ir.Constant) for operand in alike)
    scalars = {scalar_of(operand.type) for operand in alike}
    return is_overloaded and has_runtime_operand and scalars == {scalar_of(inst.operands[index].type)}
