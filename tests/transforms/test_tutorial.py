"""The pass that docs/passes.md writes is right. tests/test_docs.py runs the page's commands."""

import re
from pathlib import Path

import numpy as np
import pytest

import shaderir
from tests.transforms.own_passes import own_passes  # noqa: F401

PAGE = Path(__file__).parents[2] / "docs" / "passes.md"


@pytest.mark.usefixtures("own_passes")
def test_whole_powers_of_negative_numbers(tmp_path, device):
    script = re.search(r'title="expand_pow.py"\n(.*?)```', PAGE.read_text(encoding="utf-8"), re.DOTALL)[1]
    (tmp_path / "expand_pow.py").write_text(script)
    shaderir.transforms.load(tmp_path / "expand_pow.py")
    powers = " ".join(f"x[{n - 1}] = pow(x[{n - 1}], {n}.0);" for n in range(1, 17))
    source = f"""@group(0) @binding(0) var<storage, read_write> x: array<f32, 16>;
        @compute @workgroup_size(1) fn main() {{ {powers} }}"""
    x = np.full(16, -2, np.float32)
    device.kernel(source, passes=["expand-pow"]).dispatch(1, x=x)
    assert x.tolist() == [(-2.0) ** n for n in range(1, 17)]
