"""Decides which of the source's declarations still hold, and writes the module's others."""

from __future__ import annotations

from collections import defaultdict

from shaderir import ir
from shaderir.core.diagnostics import Span
from shaderir.core.types import Array, Struct, Type, parts_of
from shaderir.ir.usage import defined_values
from shaderir.parser import ast
from shaderir.source_to_source.matching import Match
from shaderir.source_to_source.scope import Scope
from shaderir.wgsl_emit.module import ModuleWriter
from shaderir.wgsl_emit.names import Names
from shaderir.wgsl_emit.spelling import Speller
from shaderir.wgsl_emit.syntax import Expr


def structs_in(module: ir.Module) -> dict[str, list[Struct]]:
    types = {value.type for value in defined_values(module)}
    types.update(operand.type for inst in module.walk() for operand in inst.operands)
    types.update(function.return_type for function in module.functions)
    found = defaultdict(list)
    for part in {part for type_ in types for part in parts_of(type_)}:
        if isinstance(part, Struct):
            found[part.name].append(part)
    return found


class _StructKeeper(Speller):
    def __init__(self, scope: Scope, kept: list[str]) -> None:
        super().__init__(scope, kept)
        self.scope = scope
        self.written: dict[str, ast.Struct] = {}
        self.old: dict[str, list[Struct]] = {}
        self.texts: dict[str, str] = {}  # Of the structs that are written afresh, by name.

    def declare(self, struct: Struct) -> str:
        name = self.struct_names[struct]
        meaning = self.scope.meanings.get(name)
        if meaning is None or not isinstance(meaning.thing, ast.Struct):
            super().declare(struct)
            self.texts[name] = self.structs.pop()
        return name

    def member(self, struct: Struct, index: int) -> str:
        """A member that is as it was keeps its text, though the struct has changed."""
        for old in self.old.get(struct.name, ()):
            if struct.members[index] in old.members and struct.name in self.written:
                field = self.written[struct.name].members[old.members.index(struct.members[index])]
                if self.scope.allows(field.span):
                    return self.scope.original.text.spelling(field.span)
        return super().member(struct, index)


class DeclarationKeeper(ModuleWriter):
    speller: _StructKeeper

    def __init__(self, module: ir.Module, scope: Scope) -> None:
        self.scope = scope
        self.original = original = scope.original
        super().__init__(module, self.scope)
        nodes = [node for node in original.syntax.declarations if not isinstance(node, ast.ConstAssert)]
        self.nodes: dict[Span | None, ast.Declaration] = {node.name.span: node for node in nodes}
        self.speller.written = {node.name.text: node for node in nodes if isinstance(node, ast.Struct)}
        self.speller.old = structs_in(original.module)
        self.kept: set[ast.Node] = set()  # The declarations whose text stays as it is.
        self.rewritten: dict[ast.Node, str] = {}
        self.added: list[str] = []

    def make_speller(self, names: Names, kept: list[str]) -> Speller:
        return _StructKeeper(self.scope, kept)

    def claim(self, span: Span | None) -> ast.Declaration | None:
        """The source's declaration that has become this one. Of several copies, the first has its place."""
        return self.nodes.pop(span, None)

    def settle_module_scope(self) -> None:
        self.choose_names()
        for thing, expr in self.spelt.items():
            self.scope.give_meaning(expr.text, thing, isinstance(thing, ir.Var))
        self.find_stale_sizes()
        self.keep_what_lowers_to_nothing()
        for struct in self.speller.struct_names:
            if struct.name in self.speller.written:
                self.speller.type(struct)  # Now, while no local name hides what its members' text needs.
        self.block(self.module.root)

    def find_stale_sizes(self) -> None:
        """Types and functions refer to an override-expression only by a name that the resolver made up."""
        derived = {inst.name: inst for inst in self.module.root if isinstance(inst, ir.Override)}
        for old in self.original.module.root:
            if isinstance(old, ir.Override) and old.derived and old.span:
                match = Match()
                is_same = old.name in derived and match.instructions([old], [derived[old.name]])
                leaves = [(a, b) for a, b in match.pairs.items() if isinstance(a, ir.Override)]
                if not is_same or any(a.name != b.name for a, b in leaves):
                    self.scope.stale.append(old.span)

    def keep_what_lowers_to_nothing(self) -> None:
        """Keeps each `const`, `alias`, `struct` and `const_assert` that still means the same."""
        scope, original = self.scope, self.original
        in_use = {name: struct for struct, name in self.speller.struct_names.items()}
        candidates: list[ast.Const | ast.Alias | ast.Struct] = []
        for node in original.syntax.declarations:
            if isinstance(node, ast.Const | ast.Alias | ast.Struct):
                name = node.name.text
                if name not in scope.live or in_use.get(name) in self.speller.old.get(name, ()):
                    candidates.append(node)
                    scope.give_meaning(name, node)
        users = defaultdict(list)
        for node in candidates:
            for use in original.free_uses(node.span):
                users[use.declaration].append(node)
        doomed = [node for node in candidates if not scope.allows(node.span)]
        doomed += self.abandoned_structs(candidates, in_use)
        for node in doomed:
            if scope.meanings.pop(node.name.text, None):
                doomed += users[node]
        for node in candidates:
            if node.name.text in scope.meanings:
                self.kept.add(node)
                if node.name.text not in scope.live:
                    scope.fresh(node.name.text)
        assertions = [node for node in original.syntax.declarations if isinstance(node, ast.ConstAssert)]
        self.kept.update(node for node in assertions if scope.allows(node.span))

    def abandoned_structs(
        self, candidates: list[ast.Const | ast.Alias | ast.Struct], in_use: dict[str, Struct]
    ) -> list[ast.Struct]:
        """The structs that were used only by code that passes have removed."""
        abandoned = {
            node
            for node in candidates
            if isinstance(node, ast.Struct)
            and node.name.text in self.speller.old
            and node.name.text not in in_use
        }
        needed: list[ast.Node] = [node for node in candidates if node not in abandoned]
        for node in needed:
            for use in self.original.free_uses(node.span):
                if isinstance(use.declaration, ast.Struct) and use.declaration in abandoned:
                    abandoned.remove(use.declaration)
                    needed.append(use.declaration)
        return list(abandoned)

    def declare(self, head: str, inst: ir.Instruction, type_: Type, first: Expr | None) -> None:
        """A variable or an override."""
        node, name = self.claim(inst.span), self.spelt[inst].text
        old = self.original.value_of(node) if isinstance(node, ast.Var | ast.Override) else None
        if not (isinstance(node, ast.Var | ast.Override) and isinstance(old, ir.Instruction)):
            super().declare(head, inst, type_, first)
            self.added.append(self.declarations.pop())
            return
        text, match = self.original.text, Match()
        keeps_type = node.type is not None and old.type is inst.type and self.scope.allows(node.type.span)
        is_sized_by_override = isinstance(type_, Array) and isinstance(type_.count, str)
        if keeps_type and is_sized_by_override and node.type and not node.type.template:
            self.speller.types[type_] = node.type.name  # Only by its alias can such a type be named again.
        is_same = match.instructions([old], [inst]) and name == node.name.text
        if is_same and self.scope.allows(self.original.extent_of(node), match.pairs):
            self.kept.add(node)
            return
        written = text.spelling(node.type.span) if keeps_type and node.type else self.speller.type(type_)
        value = first and first.text
        if node.init and first and old.operands:
            match = Match()
            if match.operands(old.operands[0], inst.operands[0]) and self.scope.allows(
                node.init.span, match.pairs
            ):
                value = text.spelling(node.init.span)
        self.rewritten[node] = f"{head} {name}: {written}{f' = {value}' if value else ''};"
