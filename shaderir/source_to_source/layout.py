"""Cuts a function's statements into the pieces of text that `gaps` joins."""

from __future__ import annotations

from collections.abc import Sequence

from shaderir.parser import ast
from shaderir.source_to_source.gaps import Piece
from shaderir.source_to_source.original import Original
from shaderir.source_to_source.statements import COMPOUND, Origin
from shaderir.wgsl_emit.statements import Branch, Compound, Simple, Statement, refuse_depth

_NOWHERE = Origin(None)


class Layout:
    """`unit` is one level of indentation.

    A block's `home` is the source's block that it is, if that has stayed at its depth. Statements at home
    keep their own indentation.
    """

    def __init__(self, original: Original, unit: str) -> None:
        self.original, self.text, self.unit = original, original.text, unit
        self.pieces: list[Piece] = []
        self.depth = 0

    def block(self, statements: Sequence[Statement], home: ast.Block | None, outer_indent: str) -> None:
        self.depth += 1
        refuse_depth(self.depth)
        at_home: set[ast.Node | None] = set(home.statements) if home else set()
        indent = outer_indent + self.unit
        if home and home.statements:
            indent = self.own_indent(home.statements[0], indent)
        origins = [self.origin_of(statement) for statement in statements]
        for statement, origin, following in zip(statements, origins, [*origins[1:], _NOWHERE], strict=False):
            is_home = origin.statement in at_home
            own = self.own_indent(origin.statement, indent) if origin.statement and is_home else indent
            if isinstance(statement, Simple):
                self.simple(statement, origin, own, is_last=following.statement is not origin.statement)
            elif isinstance(statement, Branch):
                self.branch(statement, own, is_home)
            else:
                self.compound(statement, origin.frame, own, is_home)
        self.depth -= 1

    def origin_of(self, statement: Statement) -> Origin:
        """The parts of a `for` header go with the whole loop."""
        origin = statement.origin if isinstance(statement.origin, Origin) else _NOWHERE
        parent = self.original.parents[origin.statement] if origin.statement else None
        is_in_header = isinstance(parent, ast.For) and origin.statement in (parent.init, parent.update)
        return Origin(parent) if is_in_header else origin

    def own_indent(self, node: ast.Node, otherwise: str) -> str:
        first, _ = self.text.range_of(node.span)
        return self.text.indent(first) if self.text.starts_line(first) else otherwise

    def simple(self, statement: Simple, origin: Origin, indent: str, is_last: bool) -> None:
        """Of the statements that one of the source's has become, the last takes its place."""
        if origin.statement is None:
            self.pieces.append(Piece(f"{statement.text};", indent))
            return
        tokens = self.text.with_semicolon(origin.statement.span)
        if origin.is_verbatim:
            self.pieces.append(Piece(self.text.exact(*tokens), indent, tokens, is_exact=True))
        else:
            is_prelude = not is_last or isinstance(origin.statement, COMPOUND)
            self.pieces.append(Piece(f"{statement.text};", indent, tokens, is_prelude=is_prelude))

    def braces(
        self, head: str, span_of: ast.Node | None, first: int | None, indent: str, joiner: str = "\n"
    ) -> Piece:
        """Writes the head and the opening brace, and returns the closing one."""
        text = f"{head} {{".lstrip()
        if span_of is None:
            self.pieces.append(Piece(text, indent, joiner=joiner))
            return Piece("}", indent)
        own_first, last = self.text.range_of(span_of.span)
        first = own_first if first is None else first
        self.pieces.append(Piece(text, indent, (first, self.text.next_brace(first)), joiner=joiner))
        return Piece("}", indent, (last, last), deeper=self.unit)

    def attributes(self, node: ast.Node | None) -> str:
        found = node.attributes if isinstance(node, COMPOUND) else ()
        return "".join([f"{self.text.spelling(attribute.span)} " for attribute in found])

    def compound(self, statement: Compound, frame: ast.Node | None, indent: str, is_home: bool) -> None:
        if isinstance(frame, ast.Arm):  # A pass has made a loop or a switch of it.
            frame = None
        closing = self.braces(self.attributes(frame) + statement.head, frame, None, indent)
        home = frame if isinstance(frame, ast.Block) else getattr(frame, "body", None)
        body, continuing = statement.body, None
        if body and isinstance(body[-1], Compound) and body[-1].head == "continuing":
            body, continuing = body[:-1], body[-1]
        if isinstance(frame, ast.Switch):
            for clause in body:
                self.clause(clause, self.origin_of(clause).frame, indent, is_home)
        else:
            self.block(body, home if is_home else None, indent)
        if continuing:
            self.clause(
                continuing, frame.continuing if isinstance(frame, ast.Loop) else None, indent, is_home
            )
        self.pieces.append(closing)

    def clause(self, statement: Statement, frame: ast.Node | None, outer_indent: str, is_home: bool) -> None:
        """A case, or a continuing block."""
        indent = outer_indent + self.unit
        if isinstance(statement, Compound):
            self.compound(
                statement, frame, self.own_indent(frame, indent) if frame and is_home else indent, is_home
            )
        else:
            self.block([statement], None, outer_indent)

    def branch(self, statement: Branch, indent: str, is_home: bool) -> None:
        chain = self.origin_of(statement).statement
        head, joiner = "if", "\n"
        rest: list[Statement] = [statement]
        arm: ast.Arm | None = None
        while len(rest) == 1 and isinstance(link := rest[0], Branch):
            origin = self.origin_of(link)
            if origin.statement is not chain and self.else_block(chain, arm):
                break  # The source has `else { if ... }`.
            arm, first = origin.frame if isinstance(origin.frame, ast.Arm) else None, None
            written = f"{head} {link.condition.text}"
            if arm and isinstance(origin.statement, ast.If):
                is_first = arm is origin.statement.arms[0]
                if link is statement and is_first:
                    written = self.attributes(origin.statement) + written
                    first, _ = self.text.range_of(origin.statement.span)
                elif not is_first:
                    first = self.text.range_of(arm.span)[0] - 1  # The `else` before the arm.
            closing = self.braces(written, arm, first, indent, joiner)
            is_home = is_home and origin.statement is chain
            self.block(link.then, arm.body if arm and is_home else None, indent)
            self.pieces.append(closing)
            rest, head, joiner = link.otherwise, "else if", " "
        if rest:
            otherwise = self.else_block(chain, arm)
            first = self.text.range_of(otherwise.span)[0] - 1 if otherwise else None
            closing = self.braces("else", otherwise, first, indent, " ")
            self.block(rest, otherwise if is_home else None, indent)
            self.pieces.append(closing)

    def else_block(self, chain: ast.Stmt | None, arm: ast.Arm | None) -> ast.Block | None:
        """The source's last `else`, if it follows this arm."""
        return chain.otherwise if isinstance(chain, ast.If) and arm is chain.arms[-1] else None
