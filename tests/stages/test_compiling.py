"""Vertex and fragment entry points as SPIR-V. The fixtures validate every module that is emitted."""

import re

import numpy as np
import pytest

import shaderir
from shaderir.core.target import TARGETS
from shaderir.interpreter import PassChecker
from shaderir.spirv_emit.tools import disassemble
from tests.stages.scenes import SCENES

EVERY_STAGE = """
enable subgroups;
override gain = 1.0;
@group(0) @binding(0) var<uniform> corner: vec4f;
@group(0) @binding(0) var<storage, read_write> total: f32;
var<immediate> tint: vec4f;
var<immediate> step: f32;
var<workgroup> partial: f32;
fn scaled(x: f32) -> f32 { return x * gain; }
@vertex fn vs() -> @builtin(position) vec4f { return corner * scaled(2); }
@fragment fn fs(@builtin(subgroup_size) size: u32) -> @location(0) vec4f {
    if size > 4 { discard; }
    total = 1;
    return tint;
}
@compute @workgroup_size(4) fn cs(@builtin(subgroup_size) size: u32) {
    total = scaled(step) + partial + f32(size);
}
"""


def assembly(source, entry_point=None, **options):
    return disassemble(shaderir.compile(source, entry_point, debug=True, **options).spirv)


def decorations(text, name):
    return sorted(re.findall(rf"OpDecorate %{name} (.*)", text))


@pytest.mark.parametrize("target", TARGETS)
def test_one_module_holds_every_entry_point(target):
    shaders = shaderir.compile_module(EVERY_STAGE, overrides={"gain": 3}, target=target)
    assert {name: shader.stage for name, shader in shaders.items()} == {
        "vs": "vertex",
        "fs": "fragment",
        "cs": "compute",
    }
    used = {name: [binding.name for binding in shader.bindings] for name, shader in shaders.items()}
    assert used == {"vs": ["corner"], "fs": ["total", "tint"], "cs": ["total", "step"]}
    assert [shader.workgroup_memory for shader in shaders.values()] == [0, 0, 16]
    (spirv,) = {shader.spirv for shader in shaders.values()}
    assert re.findall(r"OpEntryPoint (\w+)", disassemble(spirv)) == ["Vertex", "Fragment", "GLCompute"]


def test_a_module_of_some_entry_points():
    shaders = shaderir.compile_module(EVERY_STAGE, ["fs", "vs"])
    assert list(shaders) == ["fs", "vs"]
    assert "GLCompute" not in disassemble(shaders["fs"].spirv)


@pytest.mark.parametrize(
    ("source", "names", "fault"),
    [
        (EVERY_STAGE, ["vs", "fss"], "did you mean 'fs'"),
        (EVERY_STAGE, ["scaled"], "not an entry point"),
        (EVERY_STAGE, "vs", "a list of names"),
        (EVERY_STAGE, [], "is empty"),
        ("fn f() {}", None, "there is no entry point"),
    ],
    ids=range(5),
)
def test_a_wrong_choice_of_entry_points(source, names, fault):
    with pytest.raises(shaderir.Error, match=fault):
        shaderir.compile_module(source, names)


def test_with_no_name_the_compute_entry_point_or_the_only_one_is_taken():
    assert shaderir.compile(EVERY_STAGE).entry_point == "cs"
    assert shaderir.compile("@fragment fn fs() {}").stage == "fragment"
    with pytest.raises(shaderir.CompileError, match="choose one of vs, fs"):
        shaderir.compile(SCENES["points"].source)


@pytest.mark.parametrize(
    ("source", "name"), [(EVERY_STAGE, "fs"), ("@fragment fn fs() {}", None)], ids=range(2)
)
def test_only_compute_entry_points_run(device, source, name):
    for runner in (device, shaderir.Interpreter()):
        with pytest.raises(shaderir.CompileError, match=r":\d+:\d+: error: 'fs' is a fragment entry point"):
            runner.kernel(source, name)
    with pytest.raises(shaderir.ArgumentError, match="only compute shaders run"):
        device.kernel(shaderir.compile(source, name))


def test_the_pass_checker_says_what_it_could_not_run():
    assert "'vs' is a vertex shader, so it was not run" in PassChecker(shaderir.parse(EVERY_STAGE)).summary()


def test_discard_needs_no_feature_before_vulkan_1_3():
    source = SCENES["discard"].source
    for target, opcode in [("vulkan1.2", "OpKill"), ("vulkan1.3", "OpDemoteToHelperInvocation")]:
        shader = shaderir.compile(source, "fs", target=target)
        assert set(re.findall(r"OpKill|OpDemote\w+", disassemble(shader.spirv))) == {opcode}
        assert ("shaderDemoteToHelperInvocation" in shader.features) == (target == "vulkan1.3")


@pytest.mark.parametrize(
    ("scene", "entry_point", "features"),
    [
        ("interpolation", "fs", []),
        ("each_sample", "fs", ["fragmentStoresAndAtomics", "sampleRateShading"]),
        ("blending", "fs", ["dualSrcBlend"]),
        ("clipping", "vs", ["shaderClipDistance"]),
        ("clipping", "fs", ["geometryShader"]),
        ("halves", "vs", ["shaderFloat16"]),
    ],
)
def test_features(scene, entry_point, features):
    assert sorted(shaderir.compile(SCENES[scene].source, entry_point).features) == features


def test_what_no_picture_shows():
    vertex = assembly(SCENES["interpolation"].source, "vs")
    assert decorations(vertex, "position") == ["BuiltIn Position", "Invariant"]
    assert decorations(vertex, "point_size") == ["BuiltIn PointSize"]
    for mode, wanted in [("", []), (", less", ["DepthLess"]), (", greater", ["DepthGreater"])]:
        text = assembly(f"@fragment fn fs() -> @builtin(frag_depth{mode}) f32 {{ return 1; }}")
        assert re.findall(r"OpExecutionMode %fs (\w+)", text) == [
            "OriginUpperLeft",
            "DepthReplacing",
            *wanted,
        ]


def test_an_unused_input_still_asks_for_a_run_for_each_sample():
    text = assembly("@fragment fn fs(@builtin(sample_index) unused: u32) {}", passes=["optimize"])
    assert decorations(text, "unused") == ["BuiltIn SampleId", "Flat"]
    assert "OpLoad %uint %unused" in text


def test_a_vertex_shader_that_never_returns_still_has_its_outputs():
    module = shaderir.ir.parse(
        "shaderir 1\n@vertex\nfn vs() -> vec4<f32> @builtin(position) {\nloop {\ncontinue\n}\nunreachable\n}"
    )
    assert "BuiltIn Position" in assembly(module)


@pytest.mark.parametrize("name", SCENES)
def test_round_trips(name):
    module = shaderir.parse(SCENES[name].source)
    interface = re.compile(r"@(?:builtin|location|blend_src|interpolate|invariant)(?:\(.*?\))?")
    again = shaderir.parse(shaderir.to_wgsl(module))
    assert sorted(interface.findall(str(again))) == sorted(interface.findall(str(module)))
    shaderir.transforms.run(module, ["legalize"])
    lowered = shaderir.ir.parse(str(module))
    assert str(lowered) == str(module)
    assert list(shaderir.compile_module(lowered)) == ["vs", "fs"]


SIZED = """
enable subgroup_size_control;
override lanes = 8u;
@group(0) @binding(0) var<storage, read_write> out: array<u32>;
@compute @workgroup_size(64) @subgroup_size(lanes * 1) fn main(@builtin(subgroup_size) size: u32) {
    out[0] = size;
}"""


def test_a_kernel_runs_with_the_subgroup_size_that_it_declares(device):
    for runner, lanes in [(device, device.info.subgroup_sizes[0]), (shaderir.Interpreter(checks=False), 32)]:
        out = np.zeros(1, np.uint32)
        runner.kernel(SIZED, overrides={"lanes": lanes}).dispatch(1, out=out)
        assert out[0] == lanes
        with pytest.raises(shaderir.ArgumentError, match="cannot run with subgroup_size=16"):
            runner.kernel(SIZED, overrides={"lanes": 4}, subgroup_size=16)


def test_a_device_refuses_a_subgroup_size_that_it_lacks(device):
    with pytest.raises(shaderir.device.UnsupportedError, match="subgroups of 1,"):
        device.kernel(SIZED, overrides={"lanes": 1})


def test_a_subgroup_size_survives_round_trips():
    module = shaderir.parse(SIZED)
    shaderir.transforms.run(module, ["optimize"])
    for source in (shaderir.to_wgsl(module), shaderir.ir.parse(str(module))):
        assert shaderir.compile(source, overrides={"lanes": 16}).subgroup_size == 16


@pytest.mark.parametrize(
    ("lanes", "fault"), [(12, "a power of two"), (128, "not a multiple"), (0, "at least 1")]
)
def test_a_subgroup_size_is_checked_when_the_pipeline_is_made(lanes, fault):
    with pytest.raises(shaderir.CompileError, match=fault):
        shaderir.compile(SIZED, overrides={"lanes": lanes})
