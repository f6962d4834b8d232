"""WGSL's rules, one small shader each: our verdict, our message, and Dawn's verdict."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import shaderir
from shaderir.testing import check_golden
from tests.resolver.cases import INVALID, TESTS, VALID, cases_in

OURS_ALONE = ("unsupported", "extensions", "stage_extensions")  # Dawn has these features, or lacks them.


def refusal(source):
    with pytest.raises(shaderir.CompileError) as caught:
        shaderir.parse(source, path="k.wgsl")
    return caught.value


@pytest.mark.parametrize("path", INVALID, ids=lambda path: path.stem)
def test_one_mistake_gets_one_message(path):
    errors = {source: refusal(source) for source in cases_in(path)}
    assert [source for source, error in errors.items() if len(error.diagnostics) != 1] == []
    check_golden("\n\n".join(map(str, errors.values())), path.with_suffix(".expected"))


@pytest.mark.parametrize("source", cases_in(VALID), ids=lambda source: source[:60])
def test_valid(source):
    shaderir.ir.verify(shaderir.parse(source))


def test_several_mistakes_get_a_message_each():
    path = TESTS / "golden/errors/resolver/several.wgsl"
    source = path.read_text("utf-8")
    error = refusal(source)
    marked = [number for number, line in enumerate(source.split("\n"), 1) if line.endswith("// error")]
    assert [found.span.line for found in error.diagnostics] == marked
    check_golden(str(error), path.with_suffix(".expected"))


def test_dawn_gives_the_same_verdicts(driver_for_dawn, capable_driver):
    paths = [VALID, *(path for path in INVALID if path.stem not in OURS_ALONE)]
    is_valid = {source: path == VALID for path in paths for source in cases_in(path)}
    command = [sys.executable, Path(__file__).with_name("dawn.py")]
    child = subprocess.run(command, input=json.dumps([*is_valid]), capture_output=True, text=True, check=True)
    verdicts = zip(is_valid.items(), json.loads(child.stdout), strict=True)
    disputed = [source for (source, valid), error in verdicts if valid != (error is None)]
    assert [source for source in disputed if "Dawn differs from the spec" not in source] == []


def test_an_unknown_diagnostic_rule_is_a_warning():
    [warning] = shaderir.parse(
        "diagnostic(off, derivative_uniformty); diagnostic(off, vendor.rule);"
    ).warnings
    assert warning.severity == "warning"
    assert warning.message.endswith("did you mean 'derivative_uniformity'?")


@pytest.mark.parametrize("extension", ["subgroup_matrix", "chromium_experimental_subgroup_matrix"])
def test_subgroup_matrices(extension):
    module = shaderir.parse(f"""
        enable {extension};
        const n = 8;
        alias Sum = subgroup_matrix_result<f32, n, n>;
        @group(0) @binding(0) var<storage, read_write> data: array<f32>;
        @compute @workgroup_size(32) fn main(@builtin(subgroup_id) id: u32) {{
            var sums: array<Sum, 2>;
            let left = subgroupMatrixLoad<subgroup_matrix_left<f32, n, n>, col_major>(&data, id * 64, n);
            sums[1] = subgroupMatrixMultiplyAccumulate(left, subgroup_matrix_right<f32, n, n>(2), Sum());
            subgroupMatrixStore<row_major>(&data, id * 64, sums[1], n);
        }}""")
    shaderir.ir.verify(module)
