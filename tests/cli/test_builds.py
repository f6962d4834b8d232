"""`shaderir compile` as a step of a build: many files, all entry points, other languages."""

import re
from pathlib import Path

import pytest

import shaderir
from shaderir.spirv_emit.tools import disassemble

SCENE = """
override level = 1.0;
@group(0) @binding(0) var<uniform> tint: vec4f;
@group(1) @binding(0) var<storage, read_write> counts: array<i32>;
var<workgroup> tile: array<i32, 8>;
fn dim(c: vec4f) -> vec4f { return c * level; }
@vertex fn vs(@location(0) corner: vec2f) -> @builtin(position) vec4f { return vec4(corner, 0, 1); }
@fragment fn fs() -> @location(0) vec4f { return dim(tint); }
@compute @workgroup_size(8) fn count(@builtin(local_invocation_index) i: u32) {
    tile[i] = counts[i] / counts[0];
    workgroupBarrier();
    counts[i] = tile[7 - i];
}
"""


@pytest.fixture(autouse=True)
def scene(cli):
    Path("scene.wgsl").write_text(SCENE)


def written(folder="out"):
    return sorted(path.name for path in Path(folder).iterdir())


def entry_points(path):
    return re.findall(r'OpEntryPoint \w+ \S+ "(\w+)"', disassemble(Path(path).read_bytes()))


def test_every_entry_point_of_every_file_goes_into_the_folder(cli):
    cli("compile k.wgsl scene.wgsl ./k.wgsl -d out/new --validate --override level=2 --override gain=3")
    assert written("out/new") == ["k.main.spv", "scene.count.spv", "scene.fs.spv", "scene.vs.spv"]
    for name in ("vs", "fs", "count"):
        alone = shaderir.compile(SCENE, name, {"level": 2}).spirv
        assert Path(f"out/new/scene.{name}.spv").read_bytes() == alone


def test_one_module_a_file(cli):
    cli("compile k.wgsl scene.wgsl -d out --one-module --validate")
    assert written() == ["k.spv", "scene.spv"]
    assert sorted(entry_points("out/scene.spv")) == ["count", "fs", "vs"]
    cli("compile scene.wgsl --one-module -e vs -e fs -o draw.spv")
    assert sorted(entry_points("draw.spv")) == ["fs", "vs"]


def test_entry_points_can_be_chosen(cli):
    cli("compile k.wgsl scene.wgsl -d out -e vs -e main --emit spvasm")
    assert written() == ["k.main.spvasm", "scene.vs.spvasm"]


def test_a_bad_file_is_reported_and_the_others_are_written(cli):
    Path("bad.wgsl").write_text("fn f() { oops(); }")
    Path("library.wgsl").write_text("fn f() {}")
    Path("open.wgsl").write_text("override n: u32; @compute @workgroup_size(n) fn a() {}")
    said = cli("compile bad.wgsl absent.wgsl library.wgsl open.wgsl k.wgsl -d out", status=1).stderr
    assert all(
        text in said for text in ("bad.wgsl:1:10", "absent.wgsl", "library.wgsl: warning", "open.wgsl:1")
    )
    assert written() == ["k.main.spv"]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("k.wgsl scene.wgsl", 2, "give --output-dir"),
        ("k.wgsl -o k.spv -d out", 2, "not both"),
        ("scene.wgsl -e vs -e fs -o k.spv", 2, "need --one-module or --output-dir"),
        ("k.wgsl other/k.wgsl -d out", 2, "would be written to the same files"),
        ("- -d out", 2, "standard input has no name"),
        ("scene.wgsl --one-module --emit msl", 2, "holds one entry point"),
        ("k.wgsl --cross-args --es", 2, "needs --emit msl, hlsl or glsl"),
        ("k.wgsl scene.wgsl -d out --override levle=1", 1, "did you mean 'level'"),
        ("k.wgsl scene.wgsl -d out -e cuont", 1, "did you mean 'count'"),
        ("k.wgsl -d scene.wgsl", 1, "cannot make the folder scene.wgsl"),
        ("k.wgsl -o k.spv --exact-floats -p fuse-multiply-add", 1, "changes how floats round"),
    ],
)
def test_what_cannot_be_meant_is_refused_before_anything_is_written(cli, line, status, message):
    assert message in cli(f"compile {line}", status=status).stderr
    assert written(".") == ["k.wgsl", "scene.wgsl"]


def test_the_switches(cli):
    def counts(flags):
        text = cli(f"compile scene.wgsl -e count --emit spvasm {flags}").stdout
        return text.count("OpControlBarrier"), text.count("OpSelect ")

    flags = ["", "--no-zero-workgroup-memory", "--no-integer-guards"]
    assert [counts(flag) for flag in flags] == [(2, 1), (1, 1), (2, 0)]
    assert "NoContraction" in cli("compile k.wgsl --emit spvasm --exact-floats").stdout


@pytest.mark.parametrize(
    ("form", "suffix", "signs"),
    [
        ("msl", "metal", {"vs": "vertex ", "fs": "fragment ", "count": "threadgroup_barrier"}),
        ("hlsl", "hlsl", {"vs": "SV_Position", "fs": "SV_Target0", "count": "[numthreads(8, 1, 1)]"}),
        ("glsl", "glsl", {"vs": "gl_Position", "fs": "set = 0, binding = 0", "count": "local_size_x = 8"}),
    ],
)
def test_other_languages_come_from_spirv_cross(cli, spirv_cross, form, suffix, signs):
    cli(f"compile scene.wgsl -d out --emit {form}")
    texts = {name: Path(f"out/scene.{name}.{suffix}").read_text() for name in signs}
    assert [name for name, sign in signs.items() if sign not in texts[name]] == []
    assert "tint" in texts["fs"] and "counts" in texts["count"]
    cli(f"compile scene.wgsl -e fs -o by_suffix.{suffix}")
    assert Path(f"by_suffix.{suffix}").read_text() == texts["fs"]


def test_the_version_can_be_chosen(cli, spirv_cross):
    text = cli("compile k.wgsl --emit glsl --cross-args", "--es --version 310").stdout
    assert text.startswith("#version 310 es") and "set =" not in text


def test_a_missing_spirv_cross_is_named_once(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    said = cli("compile scene.wgsl -d out --emit hlsl", status=1).stderr
    assert said.count("cannot run spirv-cross") == 1 and "apt install spirv-cross" in said
