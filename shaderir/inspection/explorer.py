"""One self-contained page with a shader's source, its IR after each pass and its SPIR-V."""

import html
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, NamedTuple

from shaderir.compiler import compile
from shaderir.core.diagnostics import Source
from shaderir.core.headroom import Headroom
from shaderir.inspection.changes import LineMatcher
from shaderir.inspection.listings import Listings, Row
from shaderir.ir import Function, Instruction, Module

_SCRIPTS = ("explorer_pane.js", "explorer.js")
_LARGE_TEXT = 20_000  # Characters. Printing at every pass makes far more objects than compiling does.


class LineFigures(NamedTuple):
    """One measure of the source's lines, such as how often each ran. The page shows it as a heat map."""

    name: str
    values: Mapping[int, float]  # By line, counted from 1. Higher is hotter. A line without one stays blank.
    is_share: bool = False  # Whether the values run from 0 to 1, and are shown as percentages.


def explore(module: Module, text: str, path: str, figures: Sequence[LineFigures] = (), **options: Any) -> str:
    """The page's HTML. The module is that of `text`, and the options are those of `compile`."""
    source = Source(text)
    listings, history = Listings(source), _History()

    def record(name: str, current: Module) -> None:
        history.add_stage(name, listings.ir(current))

    with Headroom(large=len(text) > _LARGE_TEXT):
        record("input", module)
        shader = compile(module, debug=True, after_each=record, **options)
    data = {
        "source": source.lines,
        "stages": history.stages,
        "ir": [(entry.text, entry.line, entry.added, entry.removed) for entry in history.entries],
        "spirv": listings.spirv(shader.spirv),
        "figures": [_figure_data(figure) for figure in figures],
    }
    size = "×".join(map(str, shader.workgroup_size))
    kind = f"workgroup {size}" if shader.stage == "compute" else shader.stage
    parts = {
        "title": html.escape(path),
        "summary": html.escape(f"{shader.entry_point} · {kind} · {shader.target}"),
        "data": json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        "style": _resource("explorer.css"),
        "script": "\n".join(map(_resource, _SCRIPTS)),
    }
    return _resource("explorer.html").format_map(parts)


def keep_main_source(module: Module) -> str:
    """For a module from SPIR-V: the text of its entry point's file. Places in other files are forgotten."""
    assert module.span is not None
    source = module.span.source
    located: list[Function | Instruction] = [*module.functions, *module.walk()]
    for part in located:
        if part.span and part.span.source is not source:
            part.span = None
    return "\n".join(source.lines) if source.text else ""


def _resource(name: str) -> str:
    return (files("shaderir.inspection") / name).read_text(encoding="utf-8")


def _figure_data(figure: LineFigures) -> dict[str, Any]:
    values = {int(line): float(value) for line, value in figure.values.items() if math.isfinite(value)}
    return {"name": figure.name, "values": values, "isShare": figure.is_share}


@dataclass(slots=True)
class _Entry:
    text: str
    line: int
    added: int  # The number of the stage that brought the row in.
    removed: int | None = None


class _History:
    """Every row that the IR has had, once, in an order that suits all stages.

    So the page grows with what the passes change, and not with their number.
    """

    def __init__(self) -> None:
        self.stages: list[str] = []
        self.entries: list[_Entry] = []
        self.rows: list[Row] = []  # The rows of the latest stage.

    def add_stage(self, name: str, rows: list[Row]) -> None:
        stage = len(self.stages)
        self.stages.append(name)
        if rows == self.rows:
            return
        present = [entry for entry in self.entries if entry.removed is None]
        # The new rows, by the number of present rows that come before them.
        insertions: dict[int, list[_Entry]] = {}
        for tag, start, end, new_start, new_end in LineMatcher(self.rows, rows).get_opcodes():
            if tag != "equal":
                for entry in present[start:end]:
                    entry.removed = stage
                insertions[end] = [_Entry(text, line, stage) for text, line in rows[new_start:new_end]]
        merged, passed = insertions.get(0, []), 0
        for entry in self.entries:
            merged.append(entry)
            if entry.removed in (None, stage):
                passed += 1
                merged += insertions.get(passed, [])
        self.entries, self.rows = merged, rows
