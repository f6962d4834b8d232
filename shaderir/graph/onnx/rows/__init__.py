"""One row for each ONNX operator that has a counterpart among ours, in a module for each family."""

from shaderir.graph.onnx.row import Row
from shaderir.graph.onnx.rows import (
    attention,
    classical,
    convolution,
    einsum,
    elementwise,
    indexing,
    layout,
    normalization,
    products,
    quantization,
    reductions,
)

ROWS: dict[str, Row] = {
    **attention.ROWS,
    **classical.ROWS,
    **convolution.ROWS,
    **einsum.ROWS,
    **elementwise.ROWS,
    **indexing.ROWS,
    **layout.ROWS,
    **normalization.ROWS,
    **products.ROWS,
    **quantization.ROWS,
    **reductions.ROWS,
}
