"""Rows for reductions."""

from __future__ import annotations

from shaderir.graph.onnx.row import Row

ROWS: dict[str, Row] = {}
