"""Subgroup matrix loads and stores take their layout in a template list, or as a bool before the stride."""

import pytest

import shaderir

LEFT = "subgroup_matrix_left<f16, 8, 8>"


def parse(statement):
    return shaderir.parse(f"""
        enable f16, chromium_experimental_subgroup_matrix;
        @group(0) @binding(0) var<storage, read_write> a: array<f16>;
        const BY_COLUMNS = true;
        @compute @workgroup_size(32) fn main() {{ {statement} }}""")


def test_both_forms_mean_the_same():
    older = f"subgroupMatrixStore(&a, 64u, subgroupMatrixLoad<{LEFT}>(&a, 0u, false, 8u), BY_COLUMNS, 16u);"
    newer = (
        f"subgroupMatrixStore<col_major>(&a, 64u, subgroupMatrixLoad<{LEFT}, row_major>(&a, 0u, 8u), 16u);"
    )
    assert str(parse(older)) == str(parse(newer))
    assert shaderir.compile(parse(older)).spirv


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (f"<{LEFT}>(&a, 0u, a[0] > 0, 8u)", "'col_major' argument .* const"),
        (f"<{LEFT}>(&a, 0u, 1, 8u)", "'col_major' argument .* bool"),
        (f"<{LEFT}, row_major>(&a, 0u, true, 8u)", "subgroupMatrixLoad"),
    ],
)
def test_a_bad_layout_is_refused(call, message):
    with pytest.raises(shaderir.CompileError, match=message):
        parse(f"_ = subgroupMatrixLoad{call};")
