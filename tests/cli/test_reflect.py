"""What `shaderir reflect` says of stages, textures and samplers."""

import json
from pathlib import Path

import pytest

from shaderir.testing import check_golden

GOLDEN = Path(__file__).parents[1] / "golden" / "reflect_stages.json"
SOURCE = """
enable dual_source_blending, clip_distances, subgroup_size_control;
@group(0) @binding(0) var albedo: texture_2d<f32>;
@group(0) @binding(1) var linear: sampler;
@group(0) @binding(2) var shadows: texture_depth_cube_array;
@group(0) @binding(3) var nearer: sampler_comparison;
@group(1) @binding(0) var ids: texture_multisampled_2d<u32>;
@group(1) @binding(1) var heat: texture_storage_3d<r32float, read_write>;
struct Varyings {
    @builtin(position) @invariant position: vec4f,
    @location(2) @interpolate(linear, centroid) uv: vec2f,
    @builtin(clip_distances) planes: array<f32, 2>,
}
struct Blended {
    @location(0) @blend_src(0) colour: vec4f,
    @location(0) @blend_src(1) weight: vec4f,
    @builtin(frag_depth, less) depth: f32,
}
fn fetch(s: sampler, uv: vec2f) -> vec4f { let t = albedo; return textureSample(t, s, uv); }
@vertex fn vs(@location(1) corner: vec4f) -> Varyings { return Varyings(corner, corner.xy, array(1, 1)); }
@fragment fn fs(@location(2) @interpolate(linear, centroid) uv: vec2f) -> Blended {
    let lit = textureSampleCompare(shadows, nearer, uv.xyx, 0, 0.5);
    return Blended(fetch(linear, uv), vec4f(textureLoad(ids, vec2(0), 0)), lit);
}
@compute @workgroup_size(32) @subgroup_size(16) fn cs(@builtin(workgroup_id) id: vec3u) {
    textureStore(heat, id, vec4f());
}"""
ADDS_A_BINDING = """
from shaderir import ir
from shaderir.ir.types import U32
from shaderir.transforms import transform

@transform("add-counter")
def add_counter(module):
    counter = ir.Builder(module.root).var(U32, name="counter", space="uniform")
    counter.group, counter.binding = 3, 0
"""


def test_every_stage_and_kind_of_binding(cli):
    check_golden(cli("reflect -", stdin=SOURCE).stdout, GOLDEN)


def test_the_interface_that_a_pass_of_ones_own_leaves(cli):
    Path("own.py").write_text(ADDS_A_BINDING)
    report = json.loads(cli("reflect - --load own.py --passes add-counter", stdin=SOURCE).stdout)
    assert [(found["name"], found["group"]) for found in report["bindings"]][-1] == ("counter", 3)


@pytest.mark.parametrize("passes", ["optimize", "stage-inputs,stage-outputs"])
def test_passes_that_keep_the_interface(cli, passes):
    assert json.loads(cli(f"reflect - -p {passes}", stdin=SOURCE).stdout) == json.loads(GOLDEN.read_text())
