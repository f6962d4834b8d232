from pathlib import Path

import pytest
from click.testing import CliRunner

from shaderir.cli import main
from tests.transforms.own_passes import own_passes  # noqa: F401

SHADER = """\
struct Params { scale: f32, shift: vec2f }
override gain = 1.0;
@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage, read_write> result: array<f32>;
@group(0) @binding(2) var<uniform> params: Params;

@compute @workgroup_size(4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let turned = mat2x2f(0, 1, 1, 0) * params.shift;
    result[id.x] += a[id.x] * params.scale * gain + turned.x;
}
"""


@pytest.fixture
def cli(tmp_path, monkeypatch, own_passes):  # noqa: F811
    """Runs a command line in a folder that holds k.wgsl, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    Path("k.wgsl").write_text(SHADER)

    def run(line, *more, status=0, stdin=None):
        result = CliRunner().invoke(main, [*line.split(), *more], input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
