"""Each example checks itself against NumPy."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.mark.parametrize("name", ["nbody", "prefix_sum", "histogram", "blur"])
def test_example(device, name, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert "match NumPy" in capsys.readouterr().out


def test_demo(device, capsys):
    runpy.run_path(str(EXAMPLES / "demo.py"), run_name="__main__")
    before, after = capsys.readouterr().out.split("== IR after")
    assert ("MatrixTimesVector" in before, "MatrixTimesVector" in after) == (False, True)
    assert "GFLOP/s" in after
    assert device.info.name in after
