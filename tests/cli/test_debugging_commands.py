"""`shaderir profile`, and the interpreter's options of `shaderir run`."""

import json
from pathlib import Path

import pytest

from tests.interpreter.kernels import shader

STRIDED = shader("out[i * 8] = 1;", size=32)
RUN = "run d.wgsl --device interpreter --shape out=16"


def test_profile_as_text_as_json_and_as_a_heat_map(cli):
    Path("d.wgsl").write_text(STRIDED)
    assert "d.wgsl:2: 28 sectors that are not needed" in cli("profile d.wgsl --shape out=256").stdout
    shown = json.loads(
        cli("profile d.wgsl --shape out=256 --sector-bytes 64 --format json --html p.html").stdout
    )
    assert [
        (line["sectors_touched"], line["sectors_needed"]) for line in shown["lines"] if line["line"] == 2
    ] == [(16, 2)]
    assert '{"name":"sectors not needed","values":{"2":14.0}' in Path("p.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [("--lanes 3", "lanes is a power of two"), ("--in other=1", "other"), ("--sample 0", "sample")],
)
def test_profile_refuses_bad_input(cli, options, message):
    Path("d.wgsl").write_text(STRIDED)
    assert message in cli(f"profile d.wgsl {options}", status=1).stderr


def test_switches_and_going_on(cli):
    Path("d.wgsl").write_text(shader("out[0] = i;\nif s[i + 9] == 7 {}", "var<workgroup> s: array<u32, 4>;"))
    assert cli(f"{RUN} --keep-going", status=1).stderr.count(": error: ") == 2
    assert "out of range" in cli(f"{RUN} --without-check race", status=1).stderr
    assert "nothing has written" in cli(f"{RUN} --no-checks --with-check uninitialized", status=1).stderr
    unzeroed = f"{RUN} --without-check race --without-check bounds --no-zero-workgroup-memory"
    assert "nothing has written" in cli(unzeroed, status=1).stderr
    assert "did you mean 'race'" in cli(f"{RUN} --without-check races", status=1).stderr


def test_schedules(cli):
    body = "atomicStore(&s[i], 1); out[i] = atomicLoad(&s[15 - i]);"
    Path("d.wgsl").write_text(shader(body, "var<workgroup> s: array<atomic<u32>, 16>;", size=16))
    cli(RUN)
    assert "depends on the order" in cli(f"{RUN} --schedules 2", status=1).stderr
    assert "needs --device interpreter" in cli("run d.wgsl --schedules 2", status=2).stderr
