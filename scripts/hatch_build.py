"""Puts the parser's tables into the package, so that no user's first run has to build them."""

import sys
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ParserTables(BuildHookInterface):
    def initialize(self, version, build_data):
        sys.path.insert(0, self.root)
        from shaderir.parser.grammar import build_parser, grammar_text, store_parser

        folder, text = Path(self.root, "shaderir", "parser"), grammar_text()
        for stale in folder.glob("*.tables"):
            stale.unlink()
        store_parser(build_parser(text), text, folder)
        build_data["artifacts"].append("shaderir/parser/*.tables")
