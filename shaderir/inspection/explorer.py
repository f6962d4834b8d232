"""One self-contained page with a shader's source, its IR after each pass and its SPIR-V."""

import html
import json
import re
from importlib.resources import files
from typing import Any

from shaderir.compiler import compile
from shaderir.core.diagnostics import Source
from shaderir.core.errors import ToolError
from shaderir.inspection.changes import LineMatcher
from shaderir.ir import Module
from shaderir.ir.printer import Spellings, print_lines
from shaderir.spirv_emit import tools

Row = tuple[str, int]  # A line of text, and the line of the source that it came from, or 0.
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"', re.DOTALL)
_SOURCE_LINE = re.compile(r"\s*Op(?:Line %\S+ (\d+) \d+|NoLine)$")
_NEW_BLOCK = re.compile(r"= OpLabel$|^\s*OpFunctionEnd$")


def explore(module: Module, text: str, path: str, **options: Any) -> str:
    """The page's HTML. The module is that of `text`, and the options are those of `compile`."""
    memory: Spellings = {}
    stages: list[dict[str, Any]] = []
    shown: list[Row] = []

    def record(name: str, current: Module) -> None:
        nonlocal shown
        before = shown
        shown = [(line, span.line if span else 0) for line, span in print_lines(current, memory)]
        stages.append({"name": name, "rows": None if shown == before else _marked(before or shown, shown)})

    record("input", module)
    shader = compile(module, debug=True, after_each=record, **options)
    data = {"source": Source(text).lines, "stages": stages, "spirv": _spirv_rows(shader.spirv)}
    size = "×".join(map(str, shader.workgroup_size))
    kind = f"workgroup {size}" if shader.stage == "compute" else shader.stage
    parts = {
        "title": html.escape(path),
        "summary": html.escape(f"{shader.entry_point} · {kind} · {shader.target}"),
        "data": json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        "style": _resource("explorer.css"),
        "script": _resource("explorer.js"),
    }
    return _resource("explorer.html").format_map(parts)


def _resource(name: str) -> str:
    return (files("shaderir.inspection") / name).read_text(encoding="utf-8")


def _marked(before: list[Row], after: list[Row]) -> list[tuple[str, int, str]]:
    """The rows of both, each marked "-", "+" or, if it is in both, ""."""
    rows = []
    matcher = LineMatcher([text for text, _ in before], [text for text, _ in after])
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        changed = tag != "equal"
        rows += [(*row, "-") for row in before[start:end] if changed]
        rows += [(*row, "+" * changed) for row in after[new_start:new_end]]
    return rows


def _spirv_rows(spirv: bytes) -> list[Row]:
    """OpLine instructions are not shown: they give the rows after them their source line."""
    try:
        assembly = tools.disassemble(spirv)
    except ToolError as error:
        return [(f"; {line}", 0) for line in str(error).splitlines()]
    assembly = _STRING.sub(lambda found: '"..."' if "\n" in found[0] else found[0], assembly)
    rows = []
    source_line = 0
    for line in assembly.split("\n"):
        if found := _SOURCE_LINE.match(line):
            source_line = int(found[1] or 0)
            continue
        if _NEW_BLOCK.search(line):
            source_line = 0
        rows.append(
            (line.strip() if " = Op" in line or line.startswith(";") else f"  {line.strip()}", source_line)
        )
    return rows
