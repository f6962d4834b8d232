"""Layouts, bindings, specialization constants and images."""

import numpy as np
import pytest

import shaderir
from shaderir import ArgumentError, CompileError
from shaderir.spirv_emit import tools
from shaderir.spirv_read import reflect
from tests.spirv_read import samples
from tests.spirv_read.support import TYPES, assert_all, every_way, glsl, results


def numbered(dtype):
    """A record with a different small number in each scalar."""
    record, count = np.zeros((), dtype), 0
    pending = [record]
    for part in pending:
        if part.dtype.names:
            pending += [part[name] for name in part.dtype.names]
        else:
            part[...] = np.arange(count, count + part.size).reshape(part.shape)
            count += part.size
    return record


@pytest.mark.parametrize(
    ("layout", "kind", "out"),
    [
        ("std140", "uniform", "std430, row_major"),
        ("scalar, row_major", "readonly buffer", "std140"),
        ("std430", "readonly buffer", "scalar"),
        ("scalar", "uniform", "std140, row_major"),
    ],
)
def test_every_layout_is_read_written_and_seen_by_numpy(layout, kind, out, device):
    source = samples.layouts(layout, kind, out)
    kernels = every_way(glsl(source, TYPES, "EXT_scalar_block_layout"), device)
    types = {binding.name: binding.dtype for binding in kernels["as it is"].bindings}
    record = numbered(types["In"])
    given = record["given"]
    assert given["e"].shape == (2, 3) and given["g"].shape == (2, 3, 2)  # Rows, then columns.
    picks = [given["c"][1], given["e"][1, 2], given["e"][0, 1], given["g"][1, 2, 0]]
    picks += [given["parts"]["where"][1, 1], given["d"][0] @ (1, 10)]
    edited = given["e"].copy()
    edited[:, 1], edited[1, 2] = (-1, -2), -3
    for way, found in results(kernels, "Out", In=record, Out=np.zeros((), types["Out"])).items():
        for name in given.dtype.names:
            assert (found["copy"][name] == given[name]).all(), (way, name)
        assert found["picks"].tolist() == picks, way
        assert found["edited"].tolist() == edited.tolist(), way


def test_push_constants_with_an_offset_and_an_array_and_packed_vectors(device):
    source = """
        layout(local_size_x = 2) in;
        layout(push_constant) uniform Push {
            layout(offset = 16) float scale[2];
            layout(offset = 8) int shift;
        } p;
        layout(scalar, binding = 0) buffer Points { vec3 points[]; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            points[i] = points[i] * p.scale[i] + p.shift + points.length();
        }"""
    kernels = every_way(glsl(source, "EXT_scalar_block_layout"), device)
    assert "scalarBlockLayout" in kernels["as it is"].shader.features & kernels["device"].shader.features
    points = np.arange(6, dtype=np.float32).reshape(2, 3)
    found = results(kernels, "points", points=points, p={"scale": [2, 3], "shift": -1})
    assert_all(found, points * [[2], [3]] + 1)


ALIASES = """
    layout(local_size_x = 4) in;
    layout(binding = 0) buffer Words { uint words[]; };
    layout(binding = 0) buffer Bytes { uint8_t bytes[]; };
    layout(binding = 0) readonly buffer Pairs { uvec2 pairs[]; };
    void main() {
        uint i = gl_LocalInvocationIndex, before = pairs[i].x;
        bytes[8u * i + 1u] = uint8_t(1);
        words[2u * i + 1u] = pairs[i].x - before + words[2u * i];
    }"""


def test_variables_on_one_binding_are_one_memory(device):
    kernels = every_way(glsl(ALIASES, TYPES), device)
    (binding,) = kernels["as it is"].bindings
    assert kernels["device"].bindings == (binding,) and len(binding.aliases) == 2 and binding.writable
    name = kernels["device"].bindings[0].name
    del (
        kernels["as it is"],
        kernels["after spirv-opt"],
    )  # The source says readonly, so those may cache `pairs`.
    found = results(kernels, name, **{name: np.uint32([5, 0] * 4)})
    assert_all(found, [261, 517] * 4)


@pytest.mark.parametrize("overrides", [{}, {"0": 8, "TAPS": 3, "2": True, "GAIN": -2, "STEP": 2}])
def test_specialization_constants_size_workgroups_and_arrays(overrides, device):
    width, taps, gain = overrides.get("0", 4), overrides.get("TAPS", 2), overrides.get("GAIN", 1.5)
    kernels = every_way(glsl(samples.SPECIALIZED), device, overrides)
    assert {kernel.workgroup_size for kernel in kernels.values()} == {(width, 1, 1)}
    data = np.arange(width, dtype=np.float32)
    extra = 2 * width + data // 2 + width // 2 if overrides else width
    assert_all(results(kernels, "data", data=data), (taps * data[::-1] + sum(range(taps))) * gain + extra)


def test_a_size_that_specialization_makes_zero_is_refused_on_both_paths():
    spirv = glsl(samples.SPECIALIZED)
    for attempt in (
        reflect,
        lambda data, overrides: shaderir.compile(shaderir.from_spirv(data), None, overrides),
    ):
        with pytest.raises(CompileError, match="count must be at least 1, but the overrides make it 0"):
            attempt(spirv, overrides={"TAPS": 0})
        with pytest.raises(ArgumentError, match="no override 'TAP'; did you mean 'TAPS'"):
            attempt(spirv, overrides={"TAP": 1})


def test_a_stripped_module_has_usable_names_and_old_versions_read():
    source = """
        layout(push_constant) uniform Push { uint n; };
        layout(set = 1, binding = 3) buffer Data { uint data[]; };
        void main() { data[0] = n; }"""
    for version in range(7):
        environment = f"vulkan1.{(0, 1, 1, 1, 2, 2, 3)[version]}"
        spirv = glsl(source, flags=("-g0", "--target-env", environment, "--target-env", f"spirv1.{version}"))
        assert spirv[5] == version
        kernel, data = shaderir.Interpreter().kernel(shaderir.from_spirv(spirv)), np.uint32([0])
        assert set(kernel.bindings) == set(reflect(spirv).bindings)
        kernel.dispatch(1, binding_1_3=data, push_constants={"m0": 7})
        assert data[0] == 7


def test_names_never_clash_with_each_other_or_with_python():
    source = """
        layout(binding = 0) buffer A { uint lambda[]; };
        layout(binding = 1) buffer x { uint y; uint z; };
        layout(binding = 2) buffer B { uint w; } lambda_1;
        void main() { lambda[0] = y + lambda_1.w; }"""
    names = [binding.name for binding in reflect(glsl(source)).bindings]
    assert names == ["lambda_1", "x", "lambda_1_1"]


def test_images_and_combined_samplers(device):
    picture = np.arange(32, dtype=np.float32).reshape(2, 4, 4)
    layers = np.arange(24, dtype=np.uint32).reshape(3, 2, 4, 1)
    found = {}
    for way, kernel in every_way(glsl(samples.IMAGES), device).items():
        runner = shaderir.Interpreter() if way == "interpreter" else device
        found[way] = np.ones_like(picture)
        given = {"picture": (picture, runner.sampler(address_mode_u="repeat")), "plain": runner.sampler()}
        wanted = {binding.name for binding in kernel.bindings}
        given = {name: value for name, value in given.items() if name in wanted}
        kernel.dispatch(1, layers=layers, canvas=found[way], **given)
    assert found["as it is"][0, 3, 0] == 1 + 0 + 15 + 12 + 29 + 11
    assert_all(found)


def test_precise_arithmetic_stays_uncontracted():
    source = """
        layout(binding = 0) buffer Data { float d[]; };
        void main() { precise float r = d[0] * d[1] + d[2]; d[3] = r; }"""
    assert "NoContraction" in tools.disassemble(shaderir.compile(shaderir.from_spirv(glsl(source))).spirv)


def test_a_storage_texture_keeps_its_access_through_calls():
    wgsl = """
        @group(0) @binding(0) var source: texture_storage_2d<r32float, read>;
        @group(0) @binding(1) var result: texture_storage_2d<r32float, write>;
        fn take(t: texture_storage_2d<r32float, read>) -> vec4f { return textureLoad(t, vec2(0)); }
        fn give(t: texture_storage_2d<r32float, write>, v: vec4f) { textureStore(t, vec2(0), v); }
        @compute @workgroup_size(1) fn main() { give(result, take(source)); }"""
    shader = shaderir.compile(wgsl, debug=True)
    assert shaderir.compile(shader.spirv).bindings == shader.bindings
