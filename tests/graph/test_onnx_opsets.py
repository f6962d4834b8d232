"""Reductions, norms and indexing in forms that ONNX's node tests lack: older opsets, computed shapes."""

import numpy as np
import onnx.parser
import pytest

from shaderir import ArgumentError
from shaderir.graph import onnx_backend
from tests.ops.support import random

pytestmark = pytest.mark.usefixtures("device")
X = random((2, 4, 3))
CONSTANTS = """
    int64 one = {1}, int64[1] first = {0}, int64[1] last = {-1}, int64[0] none = {},
    int64[6] pads = {0,1,0,0,0,2}, float[0] empty = {}, int64[3] sizes = {2,2,3}, float big = {200},
    float[2] pair = {2,3}, int64[1,1] single = {1}"""


def run(opset, body):
    header = f'<ir_version: 9, opset_import: ["" : {opset}]>'
    model = onnx.parser.parse_model(f"{header} g (float[n,4,3] x) => (y) <{CONSTANTS}> {{ {body} }}")
    return onnx_backend.prepare(model).run([X])[0]


@pytest.mark.parametrize(
    ("opset", "body", "expected"),
    [
        (11, "y = ReduceSum<axes=[0,-1], keepdims=0>(x)", X.sum((0, 2))),
        (13, "y = ReduceMean<axes=[1]>(x)", X.mean(1, keepdims=True)),
        (13, "y = ReduceMax(x)", X.max(keepdims=True)),
        (13, "y = ReduceSum(x, none)", X.sum(keepdims=True)),
        (18, "y = ReduceL2<noop_with_empty_axes=1>(x)", abs(X)),
        (11, "y = ReduceL1<axes=[1], keepdims=0>(x)", abs(X).sum(1)),
        (11, "y = ReduceSumSquare<axes=[1], keepdims=0>(x)", (X * X).sum(1)),
        (11, "e = Exp(x) y = ReduceLogSum<axes=[1], keepdims=0>(e)", np.logaddexp.reduce(X, 1)),
        (18, "e = Mul(x, big) y = ReduceLogSumExp<keepdims=0>(e, last)", np.logaddexp.reduce(X * 200, -1)),
        (11, "y = ArgMax(x)", X.argmax(0, keepdims=True)),
        (11, "y = CumSum(x, last)", X.cumsum(-1)),
        (11, "y = LogSoftmax(x)", X - np.log(np.exp(X).sum((1, 2), keepdims=True))),
        (11, "y = Gather<axis=1>(x, one)", X[:, 1]),
        (11, "y = Pad(x, pads)", np.pad(X, [(0, 0), (1, 0), (0, 2)])),
        (11, "y = Resize(x, empty, empty, sizes)", X[:, ::2]),
        (15, "n = Shape<end=1>(x) y = Slice(x, first, n, last)", X[..., :2]),
        (15, "n = Shape<end=1>(x) y = ReduceSum(x, n)", X.sum(2, keepdims=True)),
        (15, "n = Shape<end=1>(x) y = Trilu(x, n)", np.triu(X, 2)),
        (11, "s = Shape(x) r = Reshape(x, s) y = GlobalMaxPool(r)", X.max(2, keepdims=True)),
        (11, "r = Squeeze(x) y = GlobalAveragePool(r)", X.mean(2, keepdims=True)),
        (12, 's = Shape(x) r = Reshape(x, s) y = Einsum<equation="...i->...">(r)', X.sum(2)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_row(opset, body, expected):
    np.testing.assert_allclose(run(opset, body), expected, rtol=1e-5, atol=1e-6, strict=True)


def test_a_constant_index_is_checked_too():
    with pytest.raises(ArgumentError, match="index 2 is out of range for an axis of 2"):
        run(13, "i = Add(one, one) y = Gather(x, i)")


@pytest.mark.parametrize(
    ("body", "message"), [("y = Reshape(x, one)", "sequence of integers"), ("y = Gather(x, big)", "float32")]
)
def test_a_constant_of_the_wrong_kind_is_refused(body, message):
    with pytest.raises(ArgumentError, match=message):
        run(13, body)


def test_the_summed_axis_of_64_bit_integers_does_not_broadcast():
    with pytest.raises(ArgumentError, match=r"\(2, 4, 3\) and \(1, 1\) cannot be multiplied"):
        run(13, "i = Cast<to=7>(x) y = MatMul(i, single)")


def test_the_first_group_normalization_has_a_scale_for_each_group():
    groups, pair = X.reshape(2, 2, 6), np.float32([[2], [3]])
    normalized = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    found = run(18, "y = GroupNormalization<num_groups=2>(x, pair, pair)")
    np.testing.assert_allclose(found, (normalized * pair + pair).reshape(X.shape), atol=1e-5)


def test_integers_are_resized_as_floats():
    body = 'e = Mul(x, big) i = Cast<to=6>(e) y = Resize<mode="linear">(i, empty, empty, sizes)'
    pairs = (X * 200).astype(np.int32).reshape(2, 2, 2, 3)
    np.testing.assert_array_equal(run(11, body), pairs.mean(2).astype(np.int32), strict=True)


@pytest.mark.parametrize("backend", ["vulkan", "numpy"])
def test_an_empty_batch_splits_into_heads(backend):
    """PyTorch's exporter spells the batch out, where older ones wrote a 0 to keep it."""
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 18]>
        g (float[n, 12] x) => (y) <int64[2] heads = {-1, 4}> {
            n = Shape<end=1>(x) shape = Concat<axis=0>(n, heads) y = Reshape<allowzero=1>(x, shape) }""")
    assert onnx_backend.prepare(model, backend=backend).run([random((0, 12))])[0].shape == (0, 3, 4)
