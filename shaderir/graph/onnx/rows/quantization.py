"""Rows for quantized tensors and their products."""

from __future__ import annotations

from shaderir.graph.onnx.row import Row

ROWS: dict[str, Row] = {}
