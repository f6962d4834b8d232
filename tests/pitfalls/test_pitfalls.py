"""Small shaders on faults that other compilers have had. Each header gives the input and the output."""

import re
from pathlib import Path

import numpy as np
import pytest

FILES = sorted(Path(__file__).parent.glob("*.wgsl"))
DTYPES = {"f32": np.float32, "i32": np.int32, "u32": np.uint32}


@pytest.mark.parametrize("passes", [(), ("optimize",)], ids=["plain", "optimized"])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_pitfall(device, path, passes):
    source = path.read_text(encoding="utf-8")
    arrays = {
        role: np.array(
            [float(word) if kind == "f32" else int(word, 0) for word in words.split()], DTYPES[kind]
        )
        for role, kind, words in re.findall(r"^// (input|output): (\w+) (.*)$", source, re.M)
    }
    output = np.zeros_like(arrays["output"])
    by_slot = {0: output, 1: arrays.get("input")}
    kernel = device.kernel(source, "main", passes=passes)
    kernel.dispatch(1, **{bound.name: by_slot[bound.binding].view(np.uint8) for bound in kernel.bindings})
    np.testing.assert_allclose(output, arrays["output"], rtol=1e-6 * (output.dtype.kind == "f"))
