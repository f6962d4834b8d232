"""The profiler on the textbook cases, whose counts can be worked out by hand."""

import json

import numpy as np
import pytest

import shaderir
from tests.interpreter.kernels import TILED_MATMUL, line_of

BUFFERS = """\
@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage, read_write> b: array<f32>;
"""


def profile(body, declarations="", size="32", workgroups=1, elements=4096, **model):
    """Returns the profile, and a function that finds its line with some text."""
    source = f"""{BUFFERS}{declarations} @compute @workgroup_size({size})
        fn main(@builtin(local_invocation_id) id: vec3u, @builtin(global_invocation_id) at: vec3u) {{
        let i = id.x;\n{body}\n}}"""
    kernel = shaderir.Profiler(**model).kernel(source, path="k.wgsl")
    found = kernel.dispatch(workgroups, a=np.ones(elements, np.float32), b=np.zeros(elements, np.float32))
    return found, lambda text: next(line for line in found.lines if text in line.text)


@pytest.mark.parametrize(
    ("index", "touched", "needed"),
    [("i", 4, 4), ("31 - i", 4, 4), ("i + 1", 5, 4), ("i * 2", 8, 4), ("i * 32", 32, 4), ("0", 1, 1)],
)
def test_coalesced_and_strided_copies(index, touched, needed):
    found, line = profile(f"let x = a[{index}];\nb[i] = x;")
    assert (line("let x").sectors_touched, line("let x").sectors_needed) == (touched, needed)
    assert (line("b[i]").sectors_touched, found.bytes_moved) == (4, 32 * (touched + 4))
    assert found.worst_lines == [line("let x")] * (touched > needed)


TRANSPOSE = """tile[id.y][i] = a[id.y * 32 + i];
workgroupBarrier();
b[id.y * 32 + i] = tile[i][id.y];"""


@pytest.mark.parametrize(
    ("width", "banks", "conflicts"), [(32, 32, 31), (33, 32, 0), (34, 32, 1), (32, 64, 15)]
)
def test_a_transposed_tile_with_and_without_padding(width, banks, conflicts):
    tile = f"var<workgroup> tile: array<array<f32, {width}>, 32>;"
    _, line = profile(TRANSPOSE, tile, "32, 32", banks=banks)
    assert (line("= a[").bank_conflicts, line("= tile[").bank_conflicts) == (0, 32 * conflicts)


@pytest.mark.parametrize(
    ("element", "index", "conflicts"),
    [
        ("vec4f", "i", 0),
        ("vec4f", "i * 2", 4),
        ("vec4f", "0", 0),
        ("vec2f", "i", 0),
        ("f32", "i / 2 * 32", 15),
    ],
)
def test_wide_accesses_are_served_in_phases(element, index, conflicts):
    _, line = profile(f"let x = tile[{index}];", f"var<workgroup> tile: array<{element}, 512>;")
    assert line("let x").bank_conflicts == conflicts


REDUCTION = """sums[i] = a[i];
for (var step = 0u; step < 8; step++) {
    workgroupBarrier();
    let s = STRIDE;
    if CONDITION {
        sums[PLACE] += sums[PLACE + s];
    }
}"""


def reduction(stride, condition, place):
    body = REDUCTION.replace("STRIDE", stride).replace("CONDITION", condition).replace("PLACE", place)
    return profile(body, "var<workgroup> sums: array<f32, 256>;", "256")[1]("+=")


def test_interleaved_and_sequential_reductions():
    divergent = reduction("1u << step", "i % (2 * s) == 0", "i")
    strided = reduction("1u << step", "2 * s * i < 256", "2 * s * i")
    sequential = reduction("128u >> step", "i < s", "i")
    assert divergent.runs == strided.runs == sequential.runs == 255
    # Of eight warps, these many have an active lane in each of the eight steps.
    assert divergent.active == pytest.approx(255 / (32 * (8 * 5 + 4 + 2 + 1)))
    assert strided.active == sequential.active == pytest.approx(255 / (32 * (4 + 2 + 6)))
    # Three accesses a step. Warps × extra turns: 4×1, 2×3, then one warp with 7, 7, 7, 3, 1 and 0.
    assert (divergent.bank_conflicts, strided.bank_conflicts, sequential.bank_conflicts) == (0, 3 * 35, 0)


def test_coverage_and_the_model():
    found, line = profile(
        "if i < 8 {\nb[i] = 1;\n} else if i > 99 {\nb[i] = 2;\n}", lanes=16, sector_bytes=64
    )
    assert [line(text).runs for text in ("if i < 8", "= 1", "i > 99", "= 2")] == [32, 8, 24, 0]
    assert (line("= 1").active, line("= 1").sectors_touched, found.bytes_moved) == (0.5, 1, 64)
    assert "16 lanes, 64-byte sectors, 32 banks of 4 bytes. These are counts, not times." in str(found)


@pytest.mark.parametrize(
    ("expression", "operations"),
    [("x * 2 + 1", 2), ("fma(x, x, x)", 2), ("dot(vec3(x), vec3(x))", 6), ("(mat2x3f() * vec2(x)).y", 12)],
)
def test_arithmetic_for_each_byte(expression, operations):
    found, _ = profile(f"let x = a[i]; b[i] = {expression};")
    assert (found.float_operations, found.operations_per_byte) == (32 * operations, operations / 8)


def test_a_sample_is_scaled_up_and_counts_the_edges_once():
    found, line = profile("if at.x < 31990 {\nb[at.x] = 1;\n}", workgroups=1000, elements=32000)
    assert (found.sampled_workgroups, line("if at").runs, line("= 1").runs) == (16, 32000, 31990)
    assert json.loads(json.dumps(found.to_json()))["workgroups"] == 1000


def test_a_large_matmul_is_sampled_and_its_arrays_are_left_alone():
    n = 1024
    a, c = np.ones((n, n), np.float32), np.zeros((n, n), np.float32)
    kernel = shaderir.Profiler(sample=4).kernel(TILED_MATMUL, overrides={"N": n})
    found = kernel.launch((n, n), a=a, b=a, c=c)
    assert found.float_operations == 2 * n**3 and not c.any()
    assert next(line.runs for line in found.lines if line.line == line_of(TILED_MATMUL, "sum +=")) == n**3
    assert kernel.dispatch(0, a=a, b=a, c=c).float_operations == 0


@pytest.mark.parametrize("model", [{"lanes": 48}, {"sector_bytes": 2}, {"banks": "32"}, {"sample": 0}])
def test_a_bad_model_is_refused(model):
    with pytest.raises(shaderir.ArgumentError, match=next(iter(model))):
        shaderir.Profiler(**model)


def test_the_brace_that_ends_a_loop_is_no_line_of_code():
    found, line = profile("for (var k = 0u; k < 2; k++) {\nif k == 0 {\ncontinue;\n}\nb[at.x] = 1;\n}")
    assert line("continue").runs == line("= 1").runs > 0
    assert "}" not in [each.text.strip() for each in found.lines]
