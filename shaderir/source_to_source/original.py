"""The source compiled afresh, with an index from its instructions to the text that gave them."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from operator import itemgetter
from typing import Any

from shaderir import ir
from shaderir.core.diagnostics import Source, Span
from shaderir.lower.module import Lowering
from shaderir.parser import ast, parse_wgsl
from shaderir.resolver import resolve, tree
from shaderir.source_to_source.text import Text
from shaderir.source_to_source.uses import Named, Use, attribute_names, find_uses, nodes_in


def holds(outer: Span, inner: Span | None) -> bool:
    return (
        inner is not None
        and inner.source is outer.source
        and outer.start <= inner.start <= inner.end <= outer.end
    )


class Original:
    """The source as it was before any pass. It shares its `Source` with the module, so spans compare."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = Text(source)
        self.syntax = parse_wgsl(source)
        lowering = _RecordingLowering()
        self.module = lowering.run(resolve(self.syntax))
        self.constant_spans = lowering.constant_spans
        self._behaviors = lowering.behaviors
        self._values = {declaration.span: value for declaration, value in lowering.values.items()}
        self._functions = {function.span: function for function in self.module.functions}
        self._uses = find_uses(self.syntax)
        self._use_starts = [use.ident.span.start for use in self._uses]

        self.expressions: dict[Span | None, ast.Expr] = {}
        # What an `if`, `switch` or `loop` instruction was written as, by the instruction's span.
        self.frames: dict[Span | None, ast.Arm | ast.Switch | ast.Loop | ast.For | ast.While] = {}
        self.must_use: set[Span | None] = set()  # The functions with that attribute.
        self.parents: dict[ast.Stmt, ast.Stmt | None] = {}
        self._statements: list[ast.Stmt] = []
        self._index_syntax()
        self._statement_starts = [statement.span.start for statement in self._statements]

        self.instructions: dict[Span | None, list[ir.Instruction]] = defaultdict(list)
        self.runs: dict[ast.Stmt, list[ir.Instruction]] = {}  # What each statement lowers to, in its block.
        self.openers: dict[Span | None, list[ast.Stmt]] = defaultdict(list)  # By the span of a run's first.
        # Each use of a constant that the source spells, in the order of the text.
        self._constants: dict[ir.Value, list[tuple[int, ir.Instruction, ir.Value]]] = defaultdict(list)
        self._index_instructions()
        self._index_constants()

    def _index_syntax(self) -> None:
        bodies: set[ast.Node | None] = set()  # The blocks that are no statements of their own.
        for node in nodes_in(self.syntax):
            if isinstance(node, ast.Expr):
                self.expressions.setdefault(node.span, node)
            elif isinstance(node, ast.Arm | ast.Switch | ast.Loop | ast.For | ast.While):
                self.frames[node.span] = node
            elif isinstance(node, ast.Function) and "must_use" in attribute_names(node):
                self.must_use.add(node.name.span)
            bodies.update([getattr(node, "body", None), getattr(node, "otherwise", None)])
            if isinstance(node, ast.Stmt) and node not in bodies:
                self._statements.append(node)
        at_module_scope = set(self.syntax.declarations)
        self._statements = [node for node in self._statements if node not in at_module_scope]
        self._statements.sort(key=lambda node: node.span.start)
        around: list[ast.Stmt] = []
        for statement in self._statements:
            while around and not holds(around[-1].span, statement.span):
                around.pop()
            self.parents[statement] = around[-1] if around else None
            around.append(statement)

    def _index_instructions(self) -> None:
        for inst in self.module.root.walk():
            self.instructions[inst.span].append(inst)
        for function in self.module.functions:
            for inst in function.walk():
                if isinstance(inst, ir.Mention):  # The IR has mentions at the top, wherever their text is.
                    continue
                self.instructions[inst.span].append(inst)
                owner = self.statement_at(inst.parent.span) if inst.parent else None
                statement = self.statement_at(inst.span)
                while statement is not None and statement is not owner:
                    if statement not in self.runs:
                        self.openers[inst.span].insert(0, statement)
                    self.runs.setdefault(statement, []).append(inst)
                    statement = self.parents[statement]

    def _index_constants(self) -> None:
        for inst in self.module.walk():
            for operand in inst.operands:
                if span := self.constant_spans.get(id(operand)):
                    self._constants[operand].append((span.start, inst, operand))
        for uses in self._constants.values():
            uses.sort(key=itemgetter(0))

    def constants_in(
        self, span: Span | None, constant: ir.Constant, most: int
    ) -> list[tuple[ir.Instruction, ir.Value]]:
        """The span's operands that equal the constant, with their users; none if there are too many."""
        if span is None or span.source is not self.source:
            return []
        uses = self._constants.get(constant, [])
        first, end = (bisect_left(uses, offset, key=itemgetter(0)) for offset in (span.start, span.end))
        return [] if end - first > most else [(user, operand) for _, user, operand in uses[first:end]]

    def statement_at(self, span: Span | None) -> ast.Stmt | None:
        """The innermost statement that holds the span."""
        if span is None or not (count := bisect_right(self._statement_starts, span.start)):
            return None
        statement: ast.Stmt | None = self._statements[count - 1]
        while statement is not None and not holds(statement.span, span):
            statement = self.parents[statement]
        return statement

    def free_uses(self, span: Span) -> Iterator[Use]:
        """The identifiers in the span that are declared outside it."""
        first, end = (bisect_left(self._use_starts, offset) for offset in (span.start, span.end))
        for index in range(first, end):
            use = self._uses[index]
            if not (use.declaration and holds(span, use.declaration.name.span)):
                yield use

    def extent_of(self, node: ast.Node) -> Span:
        """A variable's span leaves out its attributes."""
        attributes = node.attributes if isinstance(node, ast.Var) else ()
        return node.span._replace(start=attributes[0].span.start) if attributes else node.span

    def value_of(self, declaration: Named) -> ir.Value | None:
        """None for what leaves no value, and for a declaration that is never reached."""
        return self._values.get(declaration.name.span)

    def function_of(self, declaration: ast.Function) -> ir.Function:
        return self._functions[declaration.name.span]

    def behavior_of(self, statement: ast.Stmt) -> int:
        """The ways in which a statement that is reached can end."""
        first = statement.arms[0] if isinstance(statement, ast.If) else statement
        return self._behaviors.get(first.span.start, tree.NEXT)

    def silent_statements(self, block: ast.Block) -> list[ast.Stmt]:
        """Reachable statements that lower to no instruction, such as `const` and `let p = &x`."""
        silent = []
        for statement in block.statements:
            if statement not in self.runs:
                silent.append(statement)
            elif not self.behavior_of(statement) & tree.NEXT:
                break
        return silent


class _RecordingLowering(Lowering):
    def __init__(self) -> None:
        super().__init__()
        self.behaviors: dict[int, int] = {}  # By where the statement starts.
        self.constant_spans: dict[int, Span] = {}  # By the identity of the constant.
        self._constants: list[ir.Value] = []  # Keeps those identities from being used again.

    def statements(self, node: tree.Block) -> None:
        for statement in node.statements:
            self.behaviors.setdefault(statement.span.start, statement.behaviors)
        super().statements(node)

    def begin(self, node: tree.Expression) -> Any:
        if not isinstance(node, tree.Constant):
            return super().begin(node)
        constant = copy(self.constant(node))
        self._constants.append(constant)
        self.constant_spans[id(constant)] = node.span
        return constant
