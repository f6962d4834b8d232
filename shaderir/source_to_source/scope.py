"""What each name means at the current point of the output, which decides whether source text fits there."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from shaderir import ir
from shaderir.core.diagnostics import Span
from shaderir.parser import ast
from shaderir.source_to_source.matching import Pairs
from shaderir.source_to_source.original import Original, holds
from shaderir.source_to_source.uses import Use
from shaderir.wgsl_emit.names import Names


class Meaning(NamedTuple):
    thing: ir.Value | ir.Function | ast.Node  # A node is a `const`, `alias` or `struct` of the source.
    depth: int  # Of its scope. The module's is 0.
    is_variable: bool = False  # The name of a variable is a reference, and that of a pointer is not.


class Scope(Names):
    """Unlike invented names, the source's may shadow others. An invented name has no meaning here."""

    def __init__(self, original: Original, reserved: set[str], keeps_statements: bool) -> None:
        super().__init__(reserved)
        self.original = original
        self.reserved = reserved
        self.keeps_statements = keeps_statements  # Whether a function that has changed keeps any code.
        self.meanings: dict[str, Meaning] = {}
        self.depth = 0
        self.stale: list[Span] = []  # Array counts and workgroup sizes that a pass has changed.
        self._undo: list[tuple[str, Meaning | None]] = []

    def give_meaning(
        self, name: str, thing: ir.Value | ir.Function | ast.Node, is_variable: bool = False
    ) -> None:
        self._undo.append((name, None))
        self.meanings[name] = Meaning(thing, self.depth, is_variable)

    def shadow(self, name: str) -> None:
        """Frees a name of an outer scope until the current one closes."""
        self._undo.append((name, self.meanings.pop(name)))
        self.live.discard(name)

    def release(self, name: str) -> None:
        self.meanings.pop(name, None)
        super().release(name)

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer = len(self._undo)
        self.depth += 1
        with super().scope():
            yield
        self.depth -= 1
        while len(self._undo) > outer:
            name, hidden = self._undo.pop()
            if hidden is None:
                self.meanings.pop(name, None)
            else:
                self.meanings[name] = hidden
                self.live.add(name)

    def allows(self, span: Span, pairs: Pairs | None = None) -> bool:
        """Whether the span's text would mean here what it meant in the source.

        `pairs` says which value of the module now stands where one of the source's did.
        """
        if self.depth and not self.keeps_statements:
            return False
        if any(holds(span, stale) for stale in self.stale):
            return False
        return all(self._means_the_same(use, pairs or {}) for use in self.original.free_uses(span))

    def _means_the_same(self, use: Use, pairs: Pairs) -> bool:
        name, declaration = use.ident.name, use.declaration
        if declaration is None:
            return name not in self.live or name in self.reserved
        if name not in self.meanings:
            return False
        new, _, is_variable = self.meanings[name]
        if isinstance(declaration, ast.Const | ast.Alias | ast.Struct):
            return new is declaration
        if isinstance(declaration, ast.Function):
            return (
                isinstance(new, ir.Function) and pairs.get(self.original.function_of(declaration), new) is new
            )
        old = self.original.value_of(declaration)
        return (
            isinstance(new, ir.Value)
            and old is not None
            and pairs.get(old, new) is new
            and new.type is old.type
            and is_variable == isinstance(declaration, ast.Var)
            and isinstance(new, ir.Override) == isinstance(old, ir.Override)
        )
