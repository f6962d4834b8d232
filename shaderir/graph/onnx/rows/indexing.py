"""Rows for operators that pick or place elements by index."""

from __future__ import annotations

from shaderir.graph.onnx.row import Row

ROWS: dict[str, Row] = {}
