"""Each lowering pass, run alone on a module that has all its entry points, overrides and mentions."""

import pytest

import shaderir
from shaderir import transforms
from shaderir.spirv_emit import tools
from shaderir.transforms.registry import find

SOURCE = """
override width = 4u;
struct Params { turn: mat2x2f, weights: array<f32, 3> }
@group(0) @binding(0) var<storage, read_write> out: array<vec3f, 2>;
@group(0) @binding(1) var<uniform> params: Params;
@group(0) @binding(2) var<storage> mentioned: array<f32>;
var<workgroup> tile: array<f32, width * 2>;
var<private> scale = f32(width / 2);
fn weights(p: ptr<uniform, Params>) -> array<f32, 3> { return p.weights; }
@vertex fn vs(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f { return vec4(params.turn[i].x); }
@compute @workgroup_size(width) fn main(@builtin(global_invocation_index) i: u32) {
  _ = &mentioned;
  out = array(vec3(tile[i] * scale), vec3(weights(&params)[i % width]));
}"""
NEEDS = {
    "zero-workgroup-memory": "substitute-overrides",
    "builtin-inputs": "substitute-overrides",
    "uniform-layout": "pointer-arguments",
}


@pytest.mark.parametrize("name", ["bounds-checks", *find("legalize").steps])
def test_a_pass_works_or_names_the_one_that_it_needs(name):
    module = shaderir.parse(SOURCE, "k.wgsl")
    if name in NEEDS:
        with pytest.raises(shaderir.CompileError, match=rf"k\.wgsl:\d+:\d+: error: .*run '{NEEDS[name]}'"):
            transforms.run(module.clone(), name)
        transforms.run(module, NEEDS[name])
    transforms.run(module, name, verify_each=True)
    tools.validate(shaderir.compile(module).spirv)
