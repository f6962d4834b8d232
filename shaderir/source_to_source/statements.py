"""Writes a function's body, with the source's text for each statement that no pass has changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from shaderir import ir
from shaderir.core.diagnostics import Span
from shaderir.core.types import is_handle
from shaderir.parser import ast
from shaderir.source_to_source.expressions import ExpressionKeeper
from shaderir.source_to_source.matching import Match
from shaderir.source_to_source.original import holds
from shaderir.source_to_source.scope import Scope
from shaderir.source_to_source.uses import nodes_in
from shaderir.wgsl_emit import statements, syntax
from shaderir.wgsl_emit.spelling import Speller
from shaderir.wgsl_emit.statements import BREAK, CONTINUE, Behavior, Compound, Simple
from shaderir.wgsl_emit.syntax import Effect, Expr
from shaderir.wgsl_emit.usage import Effects, consumers, keeps_name

COMPOUND = (ast.Block, ast.If, ast.Switch, ast.Loop, ast.For, ast.While)


class Origin(NamedTuple):
    """Where a statement of the output comes from."""

    statement: ast.Stmt | None
    frame: ast.Node | None = None  # The arm, case, loop, switch or block whose braces it has.
    is_verbatim: bool = False


class StatementKeeper(ExpressionKeeper):
    def __init__(
        self,
        function: ir.Function,
        speller: Speller,
        effects: Effects,
        outer: Mapping[ir.Value | ir.Function, Expr],
        scope: Scope,
        written: ast.Function | None,
    ) -> None:
        super().__init__(function, speller, effects, outer, scope)
        self.written = written
        self.used: set[ir.Value] = {operand for inst in self.positions for operand in inst.operands}
        self.block_numbers = {block: at for inst in self.positions for at, block in enumerate(inst.blocks)}
        self.variables: dict[str | None, list[ast.Var]] = defaultdict(list)  # The source's, by name.
        for node in nodes_in(written) if written else ():
            if isinstance(node, ast.Var):
                self.variables[node.name.text].append(node)
        self.difference: Span | None = None
        self.named_in_kept_text: set[object] = set()
        self.mentions: dict[int, ir.Value] = {}  # By their places in the function's statements.
        self.last_call = {inst.callee: at for inst, at in self.positions.items() if isinstance(inst, ir.Call)}

    def body(self) -> None:
        for parameter in self.function.parameters:
            self.note_name(parameter)
        super().body()
        needless = {at for at, value in self.mentions.items() if value in self.named_in_kept_text}
        self.statements = [one for at, one in enumerate(self.statements) if at not in needless]

    def parameter_name(self, parameter: ir.Parameter) -> str:
        assert self.function.body.first is not None
        if parameter.name:
            self.make_available(parameter.name, self.function.body.first)
        return super().parameter_name(parameter)

    # Blocks

    def block(self, block: ir.Block, *, to_the_end: bool = True) -> None:
        instructions = list(block)
        self.sequence(instructions if to_the_end else instructions[:-1], self.home_of(block))

    def home_of(self, block: ir.Block) -> ast.Block | None:
        """The source's block that this one is."""
        owner = block.owner
        if not isinstance(owner, ir.Instruction):
            return self.written.body if self.written else None
        index = self.block_numbers[block]
        match owner, self.original.frames.get(owner.span):
            case ir.If(), ast.Arm() as arm:
                chain = self.original.statement_at(arm.span)
                assert isinstance(chain, ast.If)
                return arm.body if index == 0 else chain.otherwise if arm is chain.arms[-1] else None
            case ir.Switch(), ast.Switch(cases=cases) if self.counterpart(owner):
                return cases[index].body
            case ir.Loop(), ast.Loop() | ast.For() | ast.While() as loop if index == 0:
                return loop.body
            case ir.Loop(), ast.Loop(continuing=ast.Continuing(body)):
                return body
        return None

    def sequence(self, instructions: list[ir.Instruction], home: ast.Block | None) -> None:
        silent = self.original.silent_statements(home)[::-1] if home else []
        braces = {one for one in home.statements if isinstance(one, ast.Block)} if home else set()
        at = 0
        while at < len(instructions):
            inst = instructions[at]
            while silent and home and _comes_after(inst, silent[-1], home):
                self.keep_silent(silent.pop(), inst)
            taken = self.keep_braces(instructions, at, braces) or self.keep_statement(instructions, at)
            if not taken:
                self.rewrite(inst)
            at += taken or 1

    def keep_braces(self, instructions: list[ir.Instruction], at: int, unwritten: set[ast.Block]) -> int:
        """A `{ ... }` statement leaves no instruction. It is written if no value in it is needed outside."""
        if not unwritten or isinstance(instructions[at], ir.Mention):
            return 0
        braces = self.original.statement_at(instructions[at].span)
        while braces is not None and braces not in unwritten:
            braces = self.original.parents[braces]
        if not isinstance(braces, ast.Block):
            return 0
        unwritten.remove(braces)
        if taken := self.keep_statement(instructions, at, only=braces):
            return taken
        end = at
        while end < len(instructions) and _may_be_in(braces, instructions[end]):
            end += 1
        inside = instructions[at:end]
        if not inside:
            return 0
        after = self.positions[inside[-1].next] if inside[-1].next else self.positions[inside[-1]] + 1
        values = [value for inst in inside for value in (inst, *inst.results)]
        if any(self.positions[user] >= after for value in values for user in value.users):
            return 0
        self.make_way(Effect.WRITE)
        with self.scope.scope(), self.apart() as body:
            self.sequence(inside, braces)
        self.statements.append(Compound("", body, statements.behavior_of(body), Origin(braces, braces)))
        return len(inside)

    # Statements that are as they were

    def keep_statement(
        self, instructions: list[ir.Instruction], at: int, only: ast.Stmt | None = None
    ) -> int:
        """Writes a statement that lowers to the next instructions, if any does, and counts them."""
        for statement in self.original.openers.get(instructions[at].span, ()):
            if only and statement is not only:
                continue
            if isinstance(statement, COMPOUND) and holds(statement.span, self.difference):
                continue  # Comparing the statement around it has shown that it differs.
            if not self.scope.allows(statement.span):
                continue
            old, match = self.original.runs[statement], Match()
            new = instructions[at : at + len(old)]
            if not match.instructions(old, new) or not self.scope.allows(statement.span, match.pairs):
                self.difference = match.difference or self.difference
                continue
            declared = self.original.value_of(statement) if isinstance(statement, ast.Var | ast.Let) else None
            values = [value for inst in old for value in (inst, *inst.results) if value is not declared]
            # A pass may use a value again that the statement gives no name to.
            if any(len(value.uses) != len(_paired(match, value).uses) for value in values):
                continue
            self.make_way(Effect.WRITE)
            named = self.things_named_in(statement)
            if declared and not self.declare_as(statement, _paired(match, declared), new[-1]):
                continue
            for inst in new:
                if isinstance(inst, ir.Var):
                    self.spelt.setdefault(inst, Expr(inst.name or ""))
            self.append_verbatim(statement, named)
            return len(old)
        return 0

    def declare_as(self, statement: ast.Stmt, value: ir.Value, last: ir.Instruction) -> bool:
        assert isinstance(statement, ast.Var | ast.Let) and last.next is not None
        name, is_variable = statement.name.text, isinstance(statement, ast.Var)
        if not self.make_available(name, last.next):
            return False
        expr = Expr(self.scope.fresh(name))
        is_pointer = isinstance(value.type, ir.types.Pointer) and not is_variable
        self.spelt[value] = syntax.unary("*", expr) if is_pointer else expr
        self.scope.give_meaning(name, value, is_variable)
        return True

    def keep_silent(self, statement: ast.Stmt, following: ir.Instruction) -> None:
        """Writes a statement that lowers to nothing, if it is valid and adds nothing to the interface."""
        if not self.scope.allows(statement.span):
            return
        things = self.things_named_in(statement)
        values = [thing for thing in things if isinstance(thing, ir.Value)]
        if any(_is_global(value) and value not in self.used for value in values):
            return
        if isinstance(statement, ast.Const | ast.Let):
            if not self.make_available(statement.name.text, following):
                return
            # A `let` that lowers to nothing is a second name for the one pointer in its initializer.
            thing = statement if isinstance(statement, ast.Const) else values[0]
            self.scope.give_meaning(self.scope.fresh(statement.name.text), thing)
        self.append_verbatim(statement, things)

    def things_named_in(self, statement: ast.Stmt) -> list[object]:
        uses = self.original.free_uses(statement.span)
        return [self.scope.meanings[use.ident.name].thing for use in uses if use.declaration]

    def append_verbatim(self, statement: ast.Stmt, named: list[object]) -> None:
        self.named_in_kept_text.update(named)
        # The text is what a `for` header would hold. Elsewhere the layout takes the source's own.
        text = "" if isinstance(statement, COMPOUND) else self.original.text.spelling(statement.span)
        declares = statement.name.text if isinstance(statement, ast.Var | ast.Let | ast.Const) else ""
        assigns = isinstance(statement, ast.Assign | ast.Increment | ast.CallStmt | ast.PhonyAssign)
        behavior = Behavior(self.original.behavior_of(statement))
        self.statements.append(Simple(text, behavior, declares, assigns, Origin(statement, is_verbatim=True)))

    # Names

    def make_available(self, name: str, following: ir.Instruction) -> bool:
        """Whether the name can be declared here. It may shadow what is not needed from `following` on."""
        if name not in self.scope.live:
            return True
        meaning = self.scope.meanings.get(name)
        if meaning is None or meaning.depth == self.scope.depth or self.waiting:
            return False
        if self.is_needed(meaning.thing, following):
            return False
        self.scope.shadow(name)
        return True

    def is_needed(self, thing: object, following: ir.Instruction) -> bool:
        """Whether what is written for the rest of the block may name it, with no check of the scope."""
        block = following.block
        assert block is not None
        if isinstance(block.owner, ir.Loop):
            block = block.owner.continuing
        assert block.last is not None
        first, last = self.positions[following], self.positions[block.last]
        if isinstance(thing, ir.Function):
            return self.last_call.get(thing, -1) >= first
        if isinstance(thing, ir.Value):
            stored = thing.type.store if isinstance(thing.type, ir.types.Pointer) else thing.type
            if isinstance(thing, ir.Override) or is_handle(stored):  # These are named inside others' text.
                return True
            return any(first <= self.positions.get(user, -1) <= last for user in consumers(thing))
        return not isinstance(thing, ast.Const)

    def note_name(self, value: ir.Value) -> None:
        """Records a declaration that was written afresh, if it has the value's own name."""
        name = self.spelt[value].text.removeprefix("*")
        if name == value.name and name not in self.scope.meanings:
            self.scope.give_meaning(name, value, isinstance(value, ir.Var))

    # Statements that a pass has changed

    def rewrite(self, inst: ir.Instruction) -> None:
        with self.spelling(inst):
            self.instruction(inst)
        if isinstance(inst, ir.Mention) and inst.block is self.function.body:
            self.mentions[len(self.statements) - 1] = inst.operand
        # What a jump hands over was an assignment, before a pass made values of the variable.
        handed = [one for one in inst.operands if isinstance(one, ir.Instruction) and one.block is inst.block]
        is_implied = isinstance(inst, ir.Yield | ir.Continue | ir.Next)
        span = handed[0].span if handed and is_implied else inst.span
        statement = None if isinstance(inst, ir.Mention) else self.original.statement_at(span)
        frame = self.original.frames.get(inst.span) if inst.blocks else None
        for at in reversed(range(len(self.statements))):
            one = self.statements[at]
            if one.origin is not None:
                break
            if one is not BREAK and one is not CONTINUE:  # Loops and switches know these by their identity.
                self.statements[at] = one._replace(origin=Origin(statement, frame))
                frame = None

    def define(self, value: ir.Value, expr: Expr, block: ir.Block | None, *, must_use: bool = True) -> None:
        inst = value.owner if isinstance(value, ir.Result) else value
        assert isinstance(inst, ir.Instruction) and inst.next is not None
        if isinstance(inst, ir.Call):  # The IR has no `@must_use`, but the callee's kept header may.
            must_use = inst.callee.span in self.original.must_use
        if value.name and keeps_name(value):
            self.make_way(expr.effect)
            self.make_available(value.name, inst.next)
        super().define(value, expr, block, must_use=must_use)
        self.finish_declaration(value, inst)

    def declare(self, hint: str | None, first: Expr | str) -> Expr:
        """A variable that a pass has made values of comes back with its first value as it was spelt."""
        if isinstance(first, Expr) and not first.runtime and self.user and self.user.blocks:
            first = self.first_value_of(hint, first) or first
        return super().declare(hint, first)

    def first_value_of(self, name: str | None, expr: Expr) -> Expr | None:
        declarations = self.variables.get(name, [])
        is_plain = len(declarations) == 1 and declarations[0].type is None
        old = self.original.value_of(declarations[0]) if is_plain else None
        if not (isinstance(old, ir.Var) and isinstance(old.initializer, ir.Constant)):
            return None
        is_same = self.speller.literal(old.initializer, lambda bits: bits).text == expr.text
        return self.constant_text(old.initializer) if is_same else None

    def declare_variable(self, inst: ir.Var, first: Expr | None) -> None:
        if inst.name and inst.next:
            self.make_available(inst.name, inst.next)
        super().declare_variable(inst, first)
        self.finish_declaration(inst, inst)

    def finish_declaration(self, value: ir.Value, inst: ir.Instruction) -> None:
        """Gives the declaration that was just written its type as the source had it."""
        last = self.statements[-1] if self.statements else None
        if not isinstance(last, Simple) or value in self.waiting or value not in self.spelt:
            return
        if last.declares != self.spelt[value].text.removeprefix("*"):
            return
        self.note_name(value)
        written = self.original.statement_at(inst.span)
        if isinstance(written, ast.Var | ast.Let) and written.type:
            old = self.original.value_of(written)
            is_same = (
                old and old.type is value.type and isinstance(value, ir.Var) == isinstance(written, ast.Var)
            )
            names_itself = last.declares in syntax.words(written.type.span.text)
            if is_same and not names_itself and self.scope.allows(written.type.span):
                _, equals, initializer = last.text.partition(" = ")
                head = f"{last.text[:3]} {last.declares}: {self.original.text.spelling(written.type.span)}"
                self.statements[-1] = last._replace(text=head + equals + initializer)

    def switch(self, inst: ir.Switch) -> None:
        super().switch(inst)
        written, made, old = self.original.frames.get(inst.span), self.statements[-1], self.counterpart(inst)
        if not (old and old.operands[0].type is inst.selector.type and isinstance(written, ast.Switch)):
            return
        assert isinstance(made, Compound)
        text = self.original.text
        for at, (case, clause) in enumerate(zip(written.cases, made.body, strict=True)):
            assert isinstance(clause, Compound)
            if all(self.scope.allows(label.span) for label in case.selectors):
                first, _ = text.range_of(case.span)
                clause = clause._replace(head=text.flat(first, text.next_brace(first) - 1))
            made.body[at] = clause._replace(origin=Origin(None, case))

    def keeps_continuing(self, loop: ir.Loop) -> bool:
        return isinstance(self.original.frames.get(loop.span), ast.Loop)


def _comes_after(inst: ir.Instruction, statement: ast.Stmt, home: ast.Block) -> bool:
    if isinstance(inst, ir.Terminator):
        return True
    if isinstance(inst, ir.Mention) or inst.span is None:
        return False
    return holds(home.span, inst.span) and inst.span.start > statement.span.start


def _may_be_in(braces: ast.Block, inst: ir.Instruction) -> bool:
    ends_outer_block = isinstance(inst, ir.Yield | ir.Next | ir.BreakIf)
    return holds(braces.span, inst.span) and not ends_outer_block


def _is_global(value: ir.Value) -> bool:
    return isinstance(value, ir.Instruction) and value.function is None


def _paired(match: Match, old: ir.Value) -> ir.Value:
    new = match.pairs[old]
    assert isinstance(new, ir.Value)
    return new
