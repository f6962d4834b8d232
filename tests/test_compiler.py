import gc
import pickle
import subprocess
import sys

import pytest

import shaderir
from shaderir import ir, transforms
from shaderir.parser import ast

SOURCE = """
override width = 4u;
@group(1) @binding(2) var<storage, read_write> out: array<f32>;
@group(0) @binding(0) var<uniform> scale: f32;
@group(0) @binding(1) var<storage> elsewhere: f32;
var<workgroup> tile: array<f32, width + 1>;
fn helper() {}
@compute @workgroup_size(width, 2) fn first() { out[0] = tile[0]; return; _ = scale; }
@compute @workgroup_size(1) fn second() { out[0] = elsewhere; }
@fragment fn shade() {}
"""


def test_interface():
    shader = shaderir.compile(SOURCE, "first", {"width": 8})
    assert shader.workgroup_size == (8, 2, 1)
    assert shader.workgroup_memory == 48
    assert sorted((b.name, b.group, b.binding, b.dtype) for b in shader.bindings) == [
        ("out", 1, 2, "float32"),
        ("scale", 0, 0, "float32"),
    ]
    assert pickle.loads(pickle.dumps(shader)) == shader


def test_a_module_is_left_unchanged():
    module = shaderir.parse(SOURCE)
    before = str(module)
    assert shaderir.compile(module, "first").spirv == shaderir.compile(SOURCE, "first").spirv
    assert str(module) == before


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (None, "choose one of first, second"),
        ("frist", "did you mean 'first'"),
        ("helper", "not an entry point"),
    ],
)
def test_choosing_an_entry_point(name, message):
    with pytest.raises(shaderir.CompileError, match=rf"k\.wgsl:\d+:\d+: error: .*{message}"):
        shaderir.compile(SOURCE, name, path="k.wgsl")


@pytest.mark.parametrize(
    "arguments", [{"source": b"fn f() {}"}, {"target": "vulkan9"}, {"overrides": [1]}, {"passes": None}]
)
def test_bad_arguments(arguments):
    with pytest.raises(shaderir.ArgumentError):
        shaderir.compile(**{"source": SOURCE, "entry_point": "first"} | arguments)


@pytest.mark.parametrize("source", ["", "// Nothing.", "const a = 1;", "var<private> a: f32;"])
def test_a_shader_without_functions_gets_a_located_error(source):
    for given in (source, shaderir.parse(source, "k.wgsl")):
        with pytest.raises(shaderir.CompileError, match=r"k\.wgsl:1:1: error: there is no entry point"):
            shaderir.compile(given, path="k.wgsl")


def test_output_is_the_same_in_every_process_and_needs_no_vulkan():
    program = f"""
import sys, shaderir
sys.modules["vulkan"] = None
sys.stdout.buffer.write(shaderir.compile({SOURCE!r}, "first", passes=["optimize"]).spirv)"""
    spirv = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout
    assert spirv == shaderir.compile(SOURCE, "first", passes=["optimize"]).spirv


def test_a_compile_does_not_leave_its_tree_and_its_ir_to_the_cycle_collector():
    source = """
    @group(0) @binding(0) var<storage, read_write> out: array<u32>;
    fn half(x: u32) -> u32 { return x / 2; }
    @compute @workgroup_size(1) fn main() {
        for (var i = 0u; i < out[0] && i < 9; i++) { out[i] = half(i); }
    }"""

    def alive():
        return sum(isinstance(found, ast.Node | ir.Binary | ir.Loop) for found in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = alive()
        shaderir.compile(source)
        assert alive() == before
    finally:
        gc.enable()


def test_a_module_that_a_user_has_seen_outlives_the_compile():
    kept = []
    transforms.transform("keep-the-module")(lambda module: kept.append(module))
    shaderir.compile(SOURCE, "first", passes=["keep-the-module"])
    shaderir.compile(SOURCE, "first", after_each=lambda _, module: kept.append(module))
    for module in (kept[0], kept[-1]):
        ir.verify(module)
        assert "first" in str(module)
