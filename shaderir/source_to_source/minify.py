"""Shortens valid WGSL: no comments or spare blanks, short names, and no declarations that nothing needs."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import count, product
from string import ascii_letters

from shaderir.core.diagnostics import Source, Span
from shaderir.parser import ast, parse_wgsl
from shaderir.parser.tokens import FLOAT, TEMPLATE_END, TEMPLATE_START
from shaderir.source_to_source.text import Text
from shaderir.source_to_source.uses import Named, Use, attribute_names, find_uses, nodes_in
from shaderir.wgsl_emit.names import is_valid

_STAGES = {"compute", "vertex", "fragment"}
_BUILTIN_MEMBER = re.compile(r"[xyzw]{1,4}|[rgba]{1,4}|fract|whole|exp|old_value|exchanged")
_SHORTHANDS = {"f32": "f", "f16": "h", "i32": "i", "u32": "u"}
_WOULD_JOIN = {"--", "++", "&&", "||", "/*", "//", ">=", "<<", "<=", "==", "->"}
_DECIMAL = re.compile(r"(\d*)\.(\d*?)0*((?:[eE][-+]?\d+)?[a-z]*)")


def minify(wgsl: str) -> str:
    """Keeps every name that reflection gives. Text with no entry point keeps all its module-scope names."""
    return _Minifier(Source(wgsl)).result()


class _Minifier:
    def __init__(self, source: Source) -> None:
        self.syntax, self.text = parse_wgsl(source), Text(source)
        self.tokens = list(self.text.tokens)  # Edited in place. A dropped token is empty.
        self.uses: dict[ast.Node, list[Use]] = {node: [] for node in self.syntax.declarations}
        ends = [node.span.end for node in self.syntax.declarations]
        for use in find_uses(self.syntax):
            self.uses[self.syntax.declarations[bisect_left(ends, use.ident.span.end)]].append(use)

    def result(self) -> str:
        named = [node for node in self.syntax.declarations if not isinstance(node, ast.ConstAssert)]
        is_library = not any(map(_is_entry_point, named))
        roots: list[Named] = [node for node in named if is_library or _is_known_to_the_host(node)]
        needed = self.reached_from(roots)
        public = {*roots, *self.interface_structs(roots)}
        self.rename_members(needed, public)
        self.rename(needed, public)
        for node in self.syntax.declarations:
            if node not in needed:
                first, last = self.text.with_semicolon(node.span)
                self.tokens[first : last + 1] = [""] * (last + 1 - first)
        self.shorten_types({node.name.text for top in needed for node in _declared_in(top)})
        return self.joined()

    def reached_from(self, roots: Iterable[Named]) -> list[Named]:
        reached = list(roots)
        seen = set(reached)
        for node in reached:
            for _, declaration in self.uses[node]:
                if declaration in self.uses and declaration is not None and declaration not in seen:
                    seen.add(declaration)
                    reached.append(declaration)
        return reached

    def interface_structs(self, roots: list[Named]) -> list[Named]:
        """The structs in buffers, and in the entry points' parameters and results."""
        types = []
        for node in roots:
            end = node.body.span.start if isinstance(node, ast.Function) else node.span.end
            found = [use.declaration for use in self.uses[node] if use.ident.span.start < end]
            types += [one for one in found if isinstance(one, ast.Struct | ast.Alias)]
        return [node for node in self.reached_from(types) if isinstance(node, ast.Struct)]

    def respell(self, span: Span, new: str) -> None:
        token, _ = self.text.range_of(span)
        while self.text.tokens[token] == "(":  # An expression's span holds its parentheses.
            token += 1
        self.tokens[token] = new

    def rename_members(self, needed: list[Named], public: Collection[Named]) -> None:
        """A member's name changes in all structs alike, so no expression's type need be known."""
        structs = [node for node in needed if isinstance(node, ast.Struct)]
        fixed = {field.name.text for node in structs if node in public for field in node.members}
        names = [field.name for node in structs for field in node.members]
        names += [node.member for top in needed for node in nodes_in(top) if isinstance(node, ast.Member)]
        fixed |= {name.text for name in names if _BUILTIN_MEMBER.fullmatch(name.text)}
        counts = Counter(name.text for name in names if name.text not in fixed)
        short = dict(zip((name for name, _ in counts.most_common()), _short_names(fixed), strict=False))
        for name in names:
            self.respell(name.span, short.get(name.text, name.text))

    def rename(self, needed: list[Named], public: Collection[Named]) -> None:
        """The most used get the shortest names. A function's own differ from all that it uses."""
        uses = [use for node in needed for use in self.uses[node]]
        counts = Counter(use.declaration for use in uses)
        names: dict[Named | None, str] = {node: node.name.text for node in public}

        def give_names(declarations: Iterable[Named], taken: set[str]) -> None:
            unnamed = [node for node in declarations if node not in names]
            unnamed.sort(key=lambda node: -counts[node])
            names.update(zip(unnamed, _short_names(taken), strict=False))

        for node in needed:
            if isinstance(node, ast.Function) and _is_entry_point(node):
                names.update({parameter: parameter.name.text for parameter in node.params})
        predeclared = {use.ident.name for use in uses if use.declaration is None}
        give_names(needed, predeclared | set(names.values()))
        for node in needed:
            if isinstance(node, ast.Function):
                taken = {names[use.declaration] for use in self.uses[node] if use.declaration in names}
                taken |= {names[parameter] for parameter in node.params if parameter in names}
                give_names(_declared_in(node), predeclared | taken)
        for declaration, name in names.items():
            assert declaration is not None
            self.respell(declaration.name.span, name)
        for ident, declaration in uses:
            self.respell(ident.span, names.get(declaration, ident.name))

    def shorten_types(self, declared: set[str]) -> None:
        """`vec3<f32>` becomes `vec3f`, unless the shader has given one of those names another meaning."""
        tokens, kinds = self.tokens, self.text.kinds
        for at in range(len(tokens) - 3):
            if (
                kinds[at + 1] == TEMPLATE_START
                and kinds[at + 3] == TEMPLATE_END
                and tokens[at + 2] in _SHORTHANDS
            ):
                short = tokens[at] + _SHORTHANDS[tokens[at + 2]]
                if short.startswith(("vec", "mat")) and declared.isdisjoint(
                    [short, tokens[at], tokens[at + 2]]
                ):
                    tokens[at : at + 4] = short, "", "", ""

    def joined(self) -> str:
        kept = [(kind, token) for kind, token in zip(self.text.kinds, self.tokens, strict=True) if token]
        written = [""]
        for (kind, token), (following, _) in zip(kept, [*kept[1:], ("", "")], strict=False):
            is_spare_comma = token == "," and following in (")", "}", ";", ":", "{", TEMPLATE_END)
            is_spare_semicolon = token == ";" and written[-1] == "}"
            if is_spare_comma or is_spare_semicolon or (token, following) == (":", "{"):
                continue
            if kind == FLOAT and (parts := _DECIMAL.fullmatch(token)):
                whole, fraction, rest = parts[1].lstrip("0"), parts[2], parts[3]
                token = f"{whole if whole or fraction else 0}.{fraction}{rest}"
            written.append(" " + token if _would_join(written[-1], token) else token)
        return "".join(written) + "\n"


def _would_join(left: str, right: str) -> bool:
    if not left:
        return False
    both_words = f"a{left[-1]}".isidentifier() and f"a{right[0]}".isidentifier()
    return both_words or left[-1] + right[0] in _WOULD_JOIN


def _is_entry_point(node: ast.Node) -> bool:
    return isinstance(node, ast.Function) and not _STAGES.isdisjoint(attribute_names(node))


def _is_known_to_the_host(node: Named) -> bool:
    if isinstance(node, ast.Var):
        spaces = [space.name for space in node.template[:1] if isinstance(space, ast.Ident)]
        return spaces not in (["private"], ["workgroup"])
    return isinstance(node, ast.Override) or _is_entry_point(node)


def _declared_in(top: Named) -> list[Named]:
    """The declaration itself, and a function's parameters and local names."""
    if not isinstance(top, ast.Function):
        return [top]
    local = [node for node in nodes_in(top.body) if isinstance(node, ast.Var | ast.Let | ast.Const)]
    return [top, *top.params, *local]


def _short_names(taken: set[str]) -> Iterator[str]:
    for length in count(1):
        for letters in product(ascii_letters, repeat=length):
            name = "".join(letters)
            if is_valid(name) and name not in taken:
                yield name
