"""Puts the whole output together, in the order of the source."""

from __future__ import annotations

import re
from collections import Counter

from shaderir import ir
from shaderir.core.diagnostics import CompileError, Source, Span
from shaderir.core.headroom import LARGE_TEXT, Headroom
from shaderir.ir.nesting import walks_module
from shaderir.lower import lower
from shaderir.parser import ast, parse_wgsl
from shaderir.resolver import resolve
from shaderir.source_to_source.declarations import DeclarationKeeper
from shaderir.source_to_source.directives import Directives
from shaderir.source_to_source.gaps import Gaps, Piece
from shaderir.source_to_source.layout import Layout
from shaderir.source_to_source.matching import Match
from shaderir.source_to_source.original import Original
from shaderir.source_to_source.scope import Scope
from shaderir.source_to_source.statements import StatementKeeper
from shaderir.source_to_source.text import Text
from shaderir.wgsl_emit.statements import INDENT
from shaderir.wgsl_emit.usage import Effects

_FIRST_INDENT = re.compile(r"\{[ \t\r]*\n([ \t]+)[^ \t\r\n]")


def edited_source(module: ir.Module) -> str | None:
    """The module as an edit of its WGSL source. None if it has no source, or if the edit is not valid.

    Only the front end knows which directives the kept text needs, so it reads a few versions, best first.
    Kept and new statements can also disagree, as where one stores what `modf` gives, whose type has no name.
    The last versions therefore keep only the comments of the functions that have changed.
    """
    if module.source is None:
        return None
    ir.verify(module)
    with Headroom(large=len(module.source.text) > LARGE_TEXT):
        original = Original(module.source)
        for keeps_statements in (True, False):
            for version in _versions(module, original, keeps_statements):
                if version == module.source.text or _is_valid(version):
                    return version
    return None


def _is_valid(wgsl: str) -> bool:
    try:
        lower(resolve(parse_wgsl(Source(wgsl))))
    except CompileError:
        return False
    return True


def opening_comment(source: Source) -> str:
    """The file's first paragraph of comments, which is where a licence stands."""
    return Gaps(Text(source), 0, 0).take(0, 0).strip()


@walks_module
def _versions(module: ir.Module, original: Original, keeps_statements: bool) -> list[str]:
    writer = _FileWriter(module, Scope(original, set(), keeps_statements))
    # A user's `length` or `min` keeps its name, unless new text turns out to need WGSL's own.
    while writer.speller.predeclared & writer.scope.ever:
        reserved = writer.scope.reserved | writer.speller.predeclared
        writer = _FileWriter(module, Scope(original, reserved, keeps_statements))
    choices = Directives(original, module, writer.speller.enables).choices()
    return [writer.joined(*choice) for choice in choices]


class _FileWriter(DeclarationKeeper):
    def __init__(self, module: ir.Module, scope: Scope) -> None:
        super().__init__(module, scope)
        indent = _FIRST_INDENT.search(self.original.text.whole)
        self.unit = indent[1] if indent else INDENT
        self.functions: dict[ast.Node, str] = {}
        self.settle_module_scope()
        effects = Effects(module)
        for function in module.functions:
            self.keep_or_write(function, effects)

    def keep_or_write(self, function: ir.Function, effects: Effects) -> None:
        node = self.claim(function.span)
        written = node if isinstance(node, ast.Function) else None
        if written and self.is_unchanged(written, function):
            self.kept.add(written)
            return
        attributes, signature = self.kept_header(written, function) if written else (None, None)
        if attributes is None:
            attributes = " ".join([*self.kept_filters(written), *self.function_attributes(function)])
        made = StatementKeeper(function, self.speller, effects, self.spelt, self.scope, written)
        body = made.write()
        if signature is None or not all(
            made.spelt[p].text.lstrip("*") == p.name for p in function.parameters
        ):
            signature = body.head
        layout, text = Layout(self.original, self.unit), self.original.text
        first, last = text.range_of(written.span) if written else (0, -1)
        indent = text.indent(first) if written else ""
        closing = layout.braces(f"{attributes}\n{signature}".lstrip(), written, None, indent)
        layout.block(body.body, written.body if written else None, indent)
        joined = Gaps(text, first, last).join([*layout.pieces, closing])
        if written:
            self.functions[written] = joined
        else:
            self.added.append(joined)

    def is_unchanged(self, written: ast.Function, function: ir.Function) -> bool:
        old, match = self.original.function_of(written), Match()
        if None in self.kept_header(written, function):
            return False
        match.pairs.update(zip(old.parameters, function.parameters, strict=True))
        return match.instructions(old.body, function.body) and self.scope.allows(written.span, match.pairs)

    def kept_header(self, written: ast.Function, new: ir.Function) -> tuple[str | None, str | None]:
        """The text of the attributes, and that from `fn` to the body, each if it still holds."""
        old, text = self.original.function_of(written), self.original.text
        first, keyword = text.range_of(written.span)[0], text.range_of(written.name.span)[0] - 1

        def text_of(start: int, end: int, is_same: bool) -> str | None:
            span = Span(self.original.source, text.starts[start], text.starts[end])
            if not is_same or not self.scope.allows(span):
                return None
            return text.flat(start, end - 1) if start < end else ""

        same_attributes = _attributes(old) == _attributes(new) and old.return_type is new.return_type
        same_signature = _signature(old) == _signature(new) and self.spelt[new].text == old.name
        return text_of(first, keyword, same_attributes), text_of(
            keyword, text.next_brace(keyword), same_signature
        )

    def kept_filters(self, written: ast.Function | None) -> list[str]:
        found = [
            one for one in (written.attributes if written else ()) if isinstance(one, ast.DiagnosticFilter)
        ]
        return [self.original.text.spelling(one.span) for one in found]

    def needed_definitions(self) -> list[str]:
        """A type or a long constant is named once it is spelt, even if the source's text is then used."""
        written = [*self.functions.values(), *self.rewritten.values(), *self.added]
        words = {word for text in written for word in re.findall(r"\w+", text)}
        return [line for line in self.speller.definitions if line.split()[1] in words]

    def joined(self, directives: dict[ast.Node, str | None], added_directives: list[str]) -> str:
        """`directives` has the new text of those that change, or None for those that go."""
        text, syntax = self.original.text, self.original.syntax
        end = len(text.tokens) - 1
        gaps, pieces = Gaps(text, 0, end), []
        structs = dict(self.speller.texts)

        def place(node: ast.Node, new: str | None, is_kept: bool) -> None:
            tokens = text.with_semicolon(self.original.extent_of(node))
            indent = text.indent(tokens[0]) if text.starts_line(tokens[0]) else ""
            if is_kept or node in self.functions:
                pieces.append(
                    Piece(self.functions.get(node) or text.exact(*tokens), indent, tokens, is_exact=True)
                )
            elif new is not None:
                pieces.append(Piece(new, indent, tokens))
            else:
                gaps.discard(*tokens)

        for directive in syntax.directives:
            place(directive, directives.get(directive), directive not in directives)
        for line in added_directives:
            pieces.append(Piece(line, joiner="\n" if pieces else "\n\n"))
        for node in syntax.declarations:
            new = (
                structs.pop(node.name.text, None)
                if isinstance(node, ast.Struct)
                else self.rewritten.get(node)
            )
            place(node, new and new.replace(f"\n{INDENT}", f"\n{self.unit}"), node in self.kept)
        added = [*structs.values(), *self.needed_definitions(), *self.added]
        pieces += [Piece(new, joiner="\n\n") for new in added]
        whole = gaps.join([*pieces, Piece("", "", (end, end), is_exact=True)])
        ends_of_lines = Counter(re.findall(r"\r?\n", text.whole))
        return re.sub(r"\r?\n", "\r\n", whole) if list(ends_of_lines) == ["\r\n"] else whole


def _attributes(function: ir.Function) -> object:
    """All that a function holds besides its signature and body, such as its stage and workgroup size."""
    others = ("name", "return_type", "return_attributes", "body", "span")
    return {field: value for field, value in vars(function).items() if field not in others}


def _signature(function: ir.Function) -> object:
    parameters = [(one.name, one.type, tuple(one.attributes)) for one in function.parameters]
    return function.name, parameters, function.return_type, tuple(function.return_attributes)
