"""Puts the grammar's tables into the package, so that no user's first run has to build them."""

import sys
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class GrammarTables(BuildHookInterface):
    def initialize(self, version, build_data):
        sys.path.insert(0, self.root)
        from shaderir.parser.tables import grammar_text, load_tables

        folder = Path(self.root, "shaderir", "parser")
        for stale in folder.glob("grammar-*.json"):
            stale.unlink()
        load_tables(grammar_text(), folder)
        build_data["artifacts"].append("shaderir/parser/grammar-*.json")
