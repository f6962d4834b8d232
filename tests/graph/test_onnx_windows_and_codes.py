"""What ONNX's node tests leave out of convolutions, pooling and quantized products."""

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper

from shaderir import ArgumentError
from shaderir.graph import from_onnx
from tests.ops.support import assert_close, random


def graph_of(text, opset=21, **weights):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1]>'
    model = onnx.parser.parse_model(f"{header} model {text}")
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in weights.items())
    return from_onnx(model)


def test_an_undilated_mean_does_not_count_its_overhang(device):
    graph = graph_of("""(float[1, 1, 6] x) => (float[1, 1, 3] y) {
        y = AveragePool <kernel_shape = [3], strides = [2], ceil_mode = 1, count_include_pad = 1> (x) }""")
    assert graph.compile().run(x=np.ones((1, 1, 6), np.float32))["y"].tolist() == [[[1, 1, 1]]]


def test_a_convolution_takes_its_rank_from_its_weight_and_keeps_lengths_open(device):
    text = '(float[N, 1, L] x) => (float[N, 1, M] y) { y = Conv <auto_pad = "SAME_LOWER"> (x, w) }'
    compiled = graph_of(text, 11, w=np.float32([[[1, 10]]])).compile()
    assert compiled.run(x=np.float32([[[1, 2, 3]]]))["y"].tolist() == [[[10, 21, 32]]]
    assert compiled.run(x=np.float32([[[1]], [[2]]]))["y"].tolist() == [[[10]], [[20]]]


def test_four_bit_weights(device):
    text = """(float[N, 16] x) => (float[N, 2] y) {
        y = com.microsoft.MatMulNBits <K = 16, N = 2, block_size = 16> (x, w, scales, zeros, "", bias) }"""
    weights = {"w": np.full((2, 1, 8), 0x31, np.uint8), "zeros": np.uint8([0, 1])}
    graph = graph_of(text, scales=np.float32([1, 10]), bias=np.float32([0, 5]), **weights)
    assert graph.compile().run(x=np.eye(2, 16, dtype=np.float32))["y"].tolist() == [[1, 5], [3, 25]]


def test_a_gemm_reads_its_transposed_weight_as_codes(device):
    text = """(float[1, 256] x) => (float[1, 300] y) {
        values = DequantizeLinear <axis = 0> (codes, scales)
        y = Gemm <transB = 1> (x, values) }"""
    x, codes, scales = random((1, 256)), random((300, 256), np.int8), random(300)
    compiled = graph_of(text, codes=codes, scales=scales).compile()
    assert_close(compiled.run(x=x)["y"], x @ codes.T.astype(float) * scales, scale=3000)
    (product,) = compiled.plan().dispatches
    assert max(window.stop - window.start for window in product.windows) == codes.nbytes


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("BatchNormalization <training_mode = 1> (x, c, c, c, c)", "training mode"),
        ("Conv <kernel_shape = [2]> (x, c)", "kernel_shape is"),
        ("MaxPool <kernel_shape = [1, 1, 1, 1]> (x)", "4 axes, but 1 to 3"),
        ("MaxPool <kernel_shape = [2], pads = [1]> (x)", "pads has 1 numbers"),
        ('com.microsoft.MatMulNBits (x, c, c, "", c)', "g_idx"),
    ],
)
def test_refusals(node, message):
    with pytest.raises(ArgumentError, match=message):
        graph_of(f"(float[1, 1, 4] x) => (float[1, 1, 4] y) {{ y = {node} }}", c=np.float32([1]))


@pytest.mark.parametrize("channels", [2, 400], ids=["exact in float32", "beyond float32"])
def test_a_convolution_of_bytes_is_exact(device, channels):
    text = f"""(uint8[1, {channels}, 4] x) => (int32[1, 2, 4] y) {{
        y = ConvInteger <pads = [1, 1]> (x, w, x_zero, w_zeros) }}"""
    x, w = random((1, channels, 4), np.uint8) | 192, random((2, channels, 3), np.uint8, seed=1) | 192
    zeros = {"x_zero": np.array(3, np.uint8), "w_zeros": np.uint8([1, 20])}
    patches = np.lib.stride_tricks.sliding_window_view(np.pad(x[0] - np.int32(3), [(0, 0), (1, 1)]), 3, 1)
    expected = np.einsum("cpt,oct->op", patches, w - np.int32([[[1]], [[20]]]))
    found = graph_of(text, w=w, **zeros).compile().run(x=x)["y"]
    np.testing.assert_array_equal(found[0], expected, strict=True)
