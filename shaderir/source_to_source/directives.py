"""Which of the source's directives stay, and which the passes have made necessary."""

from __future__ import annotations

from typing import TypeAlias

from shaderir import ir
from shaderir.core.diagnostics import CompileError
from shaderir.parser import ast
from shaderir.source_to_source.original import Original
from shaderir.wgsl_emit.module import DAWNS_NAMES, extensions_of

# The new text of each directive that changes, or None if it goes; and the lines to add.
Choice: TypeAlias = tuple[dict[ast.Node, str | None], list[str]]


class Directives:
    """`needed` has the extensions of the text that was written afresh."""

    def __init__(self, original: Original, module: ir.Module, needed: set[str | None]) -> None:
        self.original, self.module = original, module
        self.needed = {_as_dawn_has_it(name) for name in needed if name}
        self.enables = [node for node in original.syntax.directives if isinstance(node, ast.Enable)]
        self.filters = [node for node in original.syntax.directives if isinstance(node, ast.DiagnosticFilter)]

    def choices(self) -> list[Choice]:
        """A kept `const` may still need an extension, and a moved call a filter that stayed behind."""
        old_rules, rules = self.original.module.relaxed_rules, self.module.relaxed_rules
        if old_rules - rules:  # A pass has tightened a rule, which the kept filters would loosen again.
            return []
        gone, found = self.no_longer_needed(), []
        for relaxed in (rules - old_rules, rules):
            for dropped in (gone, set()):
                choice = self.choice(dropped, {_as_dawn_has_it(rule) for rule in relaxed})
                if choice not in found:
                    found.append(choice)
        return found

    def no_longer_needed(self) -> set[str]:
        if not self.enables:
            return set()
        try:
            gone = extensions_of(self.original.module) - extensions_of(self.module)
        except CompileError:  # Only the source's own text can express the module, so little has changed.
            return set()
        return {_as_dawn_has_it(name) for name in gone}

    def choice(self, dropped: set[str], relaxed: set[str]) -> Choice:
        changed: dict[ast.Node, str | None] = {}
        missing = set(self.needed)
        for node in self.enables:
            written = [name.text for name in node.extensions]
            names = [name for name in map(_as_dawn_has_it, written) if name not in dropped]
            missing -= set(names)
            if names != written:
                changed[node] = f"enable {', '.join(names)};" if names else None
        for found in self.filters:
            rule, severity = _as_dawn_has_it(found.rule.text), found.severity.text
            if rule in relaxed and severity == "error":
                severity = "off"
            relaxed = relaxed - {rule}
            if (rule, severity) != (found.rule.text, found.severity.text):
                changed[found] = f"diagnostic({severity}, {rule});"
        added = [f"enable {name};" for name in sorted(missing)]
        return changed, added + [f"diagnostic(off, {rule});" for rule in sorted(relaxed)]


def _as_dawn_has_it(name: str) -> str:
    return DAWNS_NAMES.get(name, name)
