"""Classic kernels give the right answer, and each fails its check with one subtle mistake in it."""

import numpy as np
import pytest

import shaderir
from shaderir.interpreter import CheckError
from tests.interpreter.kernels import line_of, shader

DATA = np.random.default_rng(0).integers(1, 1000, 256, np.uint32)
BLOCKS = DATA.reshape(2, 128)
DECLARATIONS = "var<workgroup> tile: array<u32, 130>;"

BITONIC = """let n = group.x * 128 + i;
tile[i] = out[n];
for (var k = 2u; k <= 128; k *= 2) { for (var j = k / 2; j > 0; j /= 2) {
    workgroupBarrier();
    let other = i ^ j;
    if other > i && (tile[i] > tile[other]) == ((i & k) == 0) {
        let kept = tile[i]; tile[i] = tile[other]; tile[other] = kept;
    }
} }
workgroupBarrier(); out[n] = tile[i];"""

SCAN = """let n = group.x * 128 + i;
tile[i] = out[n];
for (var d = 1u; d < 128; d *= 2) {
    workgroupBarrier();
    var before = 0u;
    if i >= d { before = tile[i - d]; }
    workgroupBarrier(); // read
    tile[i] += before;
}
out[n] = tile[i];"""

STENCIL = """let n = group.x * 128 + i;
tile[i + 1] = out[n];
if i < 2 { tile[i * 129] = 0; }
workgroupBarrier();
out[n] = tile[i] + tile[i + 1] + tile[i + 2];"""

TOTAL = """let n = group.x * 128 + i; let size = subgroupAdd(1u);
let part = subgroupAdd(out[n]);
if subgroupElect() { tile[i / size] = part; }
workgroupBarrier();
if i == 0 { for (var k = 1u; k < 128 / size; k++) { tile[0] += tile[k]; } }
out[n] = workgroupUniformLoad(&tile[0]);"""


def result(body, **options):
    out, source = DATA.copy(), shader(body, DECLARATIONS, size=128, enable="subgroups")
    shaderir.Interpreter(**options).kernel(source).dispatch(2, out=out)
    return out.reshape(2, 128).tolist()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (BITONIC, np.sort(BLOCKS)),
        (SCAN, BLOCKS.cumsum(1)),
        (STENCIL, np.array([np.convolve(block, [1, 1, 1], "same") for block in BLOCKS])),
    ],
    ids=["bitonic", "scan", "stencil"],
)
def test_right(body, expected):
    assert result(body) == expected.tolist()


@pytest.mark.parametrize("size", [4, 16, 128])
def test_a_total_by_subgroups(size):
    assert result(TOTAL, subgroup_size=size) == [[total] * 128 for total in BLOCKS.sum(1)]


@pytest.mark.parametrize(
    ("body", "right", "wrong", "kind", "variable", "place"),
    [
        (BITONIC, "other > i", "other != i", "race", "tile", "let kept"),
        (BITONIC, "workgroupBarrier(); out", "out", "race", "tile", "out[n] = tile[i]"),
        (BITONIC, "j > 0", "j >= 0", "steps", None, "for (var k"),
        (SCAN, "workgroupBarrier(); // read", "storageBarrier();", "race", "tile", "tile[i] +="),
        (SCAN, "i >= d", "i + 1 >= d", "bounds", "tile", "before = tile"),
        (STENCIL, "i * 129", "i * 128", "race", "tile", "if i < 2"),
        (STENCIL, "i * 129] = 0", "i * 129] = out[(n + 128) % 256]", "race", "out", "out[n] = tile"),
        (TOTAL, "workgroupUniformLoad(&tile[0])", "tile[0]", "race", "tile", "out[n] ="),
        (TOTAL, "if subgroupElect()", "", "race", "tile", "tile[i / size]"),
    ],
    ids=range(9),
)
def test_wrong(body, right, wrong, kind, variable, place):
    body = body.replace(right, wrong)
    with pytest.raises(CheckError) as caught:
        result(body)
    error = caught.value
    assert (error.kind, error.variable, error.line) == (kind, variable, line_of(body, place) + 1)
