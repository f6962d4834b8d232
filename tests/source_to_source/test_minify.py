"""Minified WGSL means the same, and the host knows everything in it by the same name."""

from pathlib import Path

import pytest
from click.testing import CliRunner

import shaderir
from shaderir.cli import transform
from shaderir.inspection.reflection import reflect
from shaderir.testing import check_golden

TILES = Path(__file__).parents[1] / "golden" / "source_to_source" / "tiles.wgsl"
STAGES = """
struct Inner { weight: f32 }
alias Inners = array<Inner, 2>;
struct Scene { lights: Inners }
struct Varyings { @builtin(position) place: vec4f, @location(0) shade: f32 }
struct Scratch { weight: f32, running_total: f32, x: f32 }
@group(0) @binding(0) var<storage> scene: Scene;
@group(0) @binding(1) var picture: texture_2d<f32>;
@id(3) override a: f32 = 1;
var<private> scratch_pad: Scratch;
fn never_called() {}
fn helper(argument: f32) -> f32 {
    scratch_pad.running_total += argument * a;
    return modf(scratch_pad.x).fract;
}
@vertex fn project(@location(0) b: vec4f) -> Varyings { return Varyings(b, helper(scene.lights[0].weight)); }
@fragment fn paint(given: Varyings) -> @location(0) vec4f { return vec4(given.shade); }
"""


def minified(source):
    return shaderir.to_wgsl(shaderir.parse(source), minify=True)


def test_golden():
    check_golden(minified(TILES.read_text(encoding="utf-8")), TILES.with_suffix(".minified.expected"))


def test_reflection_is_the_same_and_other_names_go():
    text = minified(STAGES)
    assert reflect(shaderir.parse(text), None, {}) == reflect(shaderir.parse(STAGES), None, {})
    private = ["Inners", "Scratch", "scratch_pad", "running_total", "never_called", "helper", "argument"]
    assert [name for name in private if name in text] == []


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("x = x - -x / *(&x);", "x=x- -x/ *(&x);"),
        ("x = 0.50 + 10.0 + 0.0 + 1.50e3f + 0x1.80p0;", "x=.5+10.+0.+1.5e3f+0x1.80p0;"),
        ("_ = array<vec2<f32>, 1,>(vec2(x,),);", "_=array<vec2f,1>(vec2(x));"),
        ("var v: array<f32, 1> = array(x);", "var a:array<f32,1> =array(x);"),
        (
            "for (;;) { break; }; switch 1 { case 1, default,: {} }",
            "for(;;){break;}switch 1{case 1,default{}}",
        ),
    ],
)
def test_tokens_stay_apart(written, expected):
    assert (
        minified(f"var<private> x: f32; fn f() {{ {written} }}")
        == f"var<private>x:f32;fn f(){{{expected}}}\n"
    )


def test_a_shorthand_that_is_taken_is_not_used():
    assert "vec2<f32>" in minified("override vec2f = 1; fn f() { _ = vec2<f32>(vec2(f32(vec2f))); }")


def test_many_names_skip_the_keywords():
    source = "fn f() {" + "".join(f"let value{n} = {n};" for n in range(600)) + "}"
    assert len(shaderir.parse(minified(source)).functions[0].walk()) == 601


def test_the_command_line():
    def run(*flags):
        return CliRunner().invoke(transform.command, [str(TILES), *flags])

    source = TILES.read_text(encoding="utf-8")
    assert run("--emit", "wgsl").output == source
    assert run("--minify").output == minified(source)
    assert "//" not in run("--emit", "wgsl", "--no-keep-source").output
    assert run("--minify", "--emit", "ir").exit_code == 2
