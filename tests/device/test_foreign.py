"""SPIR-V from glslang, run as it is."""

import dataclasses
import struct
import subprocess

import numpy as np
import pytest

import shaderir
from shaderir import ArgumentError, CompileError
from shaderir.device import UnsupportedError
from tests.device.support import SCALE

AXPY = """
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const float bias = 0.5;
layout(constant_id = 7) const bool negate = false;
layout(push_constant) uniform Push { uint n; float a; } push;
layout(binding = 0) readonly buffer X { float x[]; };
layout(set = 2, binding = 5) buffer Y { float y[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < push.n) y[i] += (negate ? -push.a : push.a) * x[i] + bias;
}"""


@pytest.fixture
def glsl(tmp_path):
    def build(source, *extensions, flags=("--target-env", "vulkan1.1")):
        head = "#version 460\n" + "".join(f"#extension GL_{name} : require\n" for name in extensions)
        command = ["glslangValidator", "--stdin", "-S", "comp", *flags, "-o", tmp_path / "k.spv"]
        done = subprocess.run(command, input=head + source, capture_output=True, text=True)
        assert not done.returncode, done.stdout
        return (tmp_path / "k.spv").read_bytes()

    return build


def by_number(kernel, values):
    return {binding.name: values[binding.binding] for binding in kernel.bindings}


@pytest.mark.parametrize("flags", [["--target-env", "vulkan1.0"], ["--target-env", "vulkan1.2", "-g0"]])
def test_specialization_and_push_constants(either, glsl, flags):
    spirv, x = glsl(AXPY, flags=flags), np.arange(10, dtype="f4")
    for overrides, expected in [({"0": 4}, 2 * x + 0.5), ({"0": 8, "1": 3, "7": True}, 3 - 2 * x)]:
        kernel, y = either.kernel(spirv, overrides=overrides), np.zeros(10, "f4")
        assert (kernel.shader.spirv, kernel.workgroup_size) == (spirv, (overrides["0"], 1, 1))
        assert all(binding.name.isidentifier() for binding in kernel.bindings)
        kernel.launch(10, **by_number(kernel, {None: (10, 2), 0: x, 5: y}))
        np.testing.assert_array_equal(y, expected)


def test_names_checks_and_either_byte_order(device, glsl):
    spirv, y = glsl(AXPY), np.zeros(1, "f4")
    kernel = device.kernel(np.frombuffer(spirv, "u4").byteswap().tobytes(), overrides={"bias": 7})
    kernel.dispatch(1, push={"n": 1, "a": 2}, x=np.float32([3]), y=y)
    assert y[0] == 13
    assert device.kernel(bytearray(spirv)) is device.kernel(spirv)
    with pytest.raises(ArgumentError, match=r"'x' .* needs float32, but the array is float64"):
        kernel.dispatch(1, push={"n": 1, "a": 2}, x=np.ones(1), y=y)
    with pytest.raises(ArgumentError, match="from_spirv"):
        device.kernel(spirv, passes=["optimize"])
    with pytest.raises(CompileError):
        device.kernel(SCALE.encode())


def test_declared_layouts_and_several_variables_on_one_binding(either, glsl):
    source = """
        layout(binding = 0) readonly buffer A { float values[]; };
        layout(binding = 0) readonly buffer B { uvec2 bits[]; };
        layout(binding = 1, std140, row_major) uniform U { mat2x3 m; float gains[2]; } u;
        layout(binding = 2, scalar) writeonly buffer C { vec3 results[]; };
        void main() { results[1] = u.m * vec2(values[0], uintBitsToFloat(bits[0].y)) * u.gains[1]; }"""
    kernel = either.kernel(glsl(source, "EXT_scalar_block_layout"))
    assert len(kernel.bindings) == 3
    m, v = np.arange(6, dtype="f4").reshape(3, 2), np.float32([2, 3])
    for given in (v, v.view("u4"), either.array(v), either.array(v).view("u4")):
        results = np.zeros((2, 3), "f4")
        kernel.dispatch(1, **by_number(kernel, [given, {"m": m, "gains": [1, 10]}, results]))
        np.testing.assert_array_equal(results[1], 10 * m @ v)
    with pytest.raises(ArgumentError, match="int16"):
        kernel.dispatch(1, **by_number(kernel, [v.view("i2"), {"m": m, "gains": [1, 10]}, results]))


def test_combined_samplers_and_images_with_no_format(either, glsl):
    source = """
        layout(binding = 0) uniform sampler2D picture;
        layout(binding = 1) uniform writeonly image2D result;
        void main() { imageStore(result, ivec2(0), textureLod(picture, vec2(0.375, 0.5), 0)); }"""
    kernel, picture, result = either.kernel(glsl(source)), np.float16([[0, 8]]), np.ones((1, 1), "f4")
    for given, expected in [
        (picture, 0),
        ((either.texture(picture), either.sampler(mag_filter="linear")), 2),
    ]:
        kernel.dispatch(1, picture=given, result=result)
        assert result[0, 0] == expected


@pytest.mark.parametrize(("declared", "count"), [("3", 3), ("", 3), ("", 1)])
def test_arrays_of_descriptors(device, glsl, declared, count):
    source = f"""
        layout(binding = 0) readonly buffer Part {{ float value[]; }} parts[{declared}];
        layout(binding = 1) uniform sampler2D pictures[{declared}];
        layout(binding = 2) buffer Sums {{ float sums[]; }};
        void main() {{
            uint i = gl_WorkGroupID.x;
            sums[i] = parts[i].value[0] + texelFetch(pictures[i], ivec2(0), 0).x;
        }}"""
    kernel, sums = device.kernel(glsl(source, "EXT_nonuniform_qualifier")), np.zeros(count, "f4")
    parts = [np.float32([1]), device.array(np.float32([2])), np.float32([3])][:count]
    pictures = [np.float32([[10 * (index + 1)]]) for index in range(count)]
    kernel.dispatch(count, **by_number(kernel, [parts, pictures, sums]))
    assert sums.tolist() == [11, 22, 33][:count]
    with pytest.raises(ArgumentError, match="needs a list of"):
        kernel.dispatch(1, **by_number(kernel, [parts[0], pictures, sums]))


def test_pointers_that_the_shader_loads(either, glsl):
    source = """
        layout(buffer_reference, buffer_reference_align = 4) buffer Numbers { uint at[]; };
        layout(push_constant) uniform Push { Numbers numbers; } push;
        void main() { push.numbers.at[1] += push.numbers.at[0]; }"""
    spirv = glsl(source, "EXT_buffer_reference")
    with pytest.raises(CompileError, match="PhysicalStorageBufferAddresses"):
        shaderir.from_spirv(spirv)
    kernel, x = either.kernel(spirv), either.array(np.arange(4, dtype="u4"))
    with either.batch():
        for start in (1, 2):
            kernel.dispatch(1, push={"numbers": x[start:].device_address()})
    assert x.numpy().tolist() == [0, 1, 3, 6]


def test_extensions_newer_than_our_vulkan_bindings(device, glsl):
    source = """
        layout(local_size_x = 4) in;
        layout(binding = 0) buffer X { uint x[]; };
        void main() { x[gl_SubgroupInvocationID] = subgroupRotate(gl_SubgroupInvocationID, 1); }"""
    x = np.zeros(4, "u4")
    device.kernel(glsl(source, "KHR_shader_subgroup_basic", "KHR_shader_subgroup_rotate")).dispatch(1, x=x)
    assert x[:3].tolist() == [1, 2, 3]


def test_what_the_device_lacks_is_refused_by_name(device, glsl, monkeypatch):
    doubles = glsl("layout(binding = 0) buffer X { double x; }; void main() { x *= 3; }")
    monkeypatch.setattr(
        device, "info", dataclasses.replace(device.info, features=frozenset(), extensions=frozenset())
    )
    with pytest.raises(UnsupportedError, match="shaderFloat64 for the SPIR-V capability Float64"):
        device.kernel(doubles)
    with pytest.raises(UnsupportedError, match="capability Tessellation, which shaderir does not enable"):
        device.kernel(doubles[:20] + struct.pack("<2I", 2 << 16 | 17, 3) + doubles[20:])
    amd = "layout(binding = 0) buffer X { float x; }; void main() { x = mid3(x, 1, 2); }"
    with pytest.raises(UnsupportedError, match="VK_AMD_shader_trinary_minmax"):
        device.kernel(glsl(amd, "AMD_shader_trinary_minmax"))


def test_an_invalid_module_does_not_reach_the_driver(device, glsl, monkeypatch):
    float_add, integer_add = (struct.pack("<I", 5 << 16 | opcode) for opcode in (129, 128))
    broken = glsl(AXPY).replace(float_add, integer_add)
    with pytest.raises(CompileError, match=r"(?s)k\.spv is not valid SPIR-V.*IAdd"):
        device.kernel(broken, path="k.spv")
    monkeypatch.setenv("PATH", "")
    assert device.kernel(broken).shader.spirv == broken  # With no validator. It is never dispatched.
