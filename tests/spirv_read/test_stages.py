"""Vertex and fragment shaders, and the way back out to WGSL."""

import re

import numpy as np
import pytest

import shaderir
from shaderir import CompileError
from shaderir.core.stage_io import flattened
from shaderir.spirv_emit import tools
from tests.spirv_read import samples
from tests.spirv_read.support import MATRICES, TYPES, assert_all, glsl, results


def attributes(declared):
    return {datum.name: " ".join(map(str, datum.attributes)) for datum in flattened(declared)}


def test_a_vertex_shaders_blocks_and_matrices_become_locations():
    module = shaderir.from_spirv(glsl(samples.VERTEX, stage="vert"))
    (entry,) = module.entry_points
    assert attributes(entry.parameters) == {
        "corner": "@location(0)",
        "turn_0": "@location(1)",
        "turn_1": "@location(2)",
        **{name: f"@builtin({name})" for name in ("vertex_index", "base_vertex", "instance_index")},
    }
    assert attributes([entry.result]) == {
        "uv": "@location(0) @interpolate(linear)",
        "id": "@location(1) @interpolate(flat)",
        "weights_0": "@location(2)",
        "weights_1": "@location(3)",
        "position": "@builtin(position) @invariant",
        "point_size": "@builtin(point_size)",
    }
    shader = shaderir.compile(module)
    assert "shaderDrawParameters" in shader.features
    assert tools.disassemble(shader.spirv).count("BuiltIn PointSize") == 1


def test_a_fragment_shader_keeps_its_outputs_and_its_descriptors():
    module = shaderir.from_spirv(glsl(samples.FRAGMENT, stage="frag"))
    (entry,) = module.entry_points
    assert attributes(entry.parameters)["uv"] == "@location(0) @interpolate(perspective, centroid)"
    assert attributes([entry.result]) == {
        "colour": "@location(0) @blend_src(0)",
        "blend": "@location(0) @blend_src(1)",
        "frag_depth": "@builtin(frag_depth, less)",
        "sample_mask": "@builtin(sample_mask)",
    }
    bindings = {(b.binding, str(b.type), b.combined) for b in shaderir.compile(module).bindings}
    assert bindings == {(0, "texture_depth_2d", True), (1, "texture_2d_array<f32>", True)}
    with pytest.raises(CompileError, match=r"several variables on one binding: .*'separate-samplers'"):
        shaderir.to_wgsl(module)
    shaderir.transforms.run(module, ["separate-samplers"])
    assert "var shadows_sampler: sampler_comparison;" in shaderir.to_wgsl(module)


def test_entry_points_of_two_stages_may_share_a_name_and_a_function():
    spirv = tools.assemble("""
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpEntryPoint Fragment %main "main"
        OpExecutionMode %main LocalSize 2 1 1
        OpExecutionMode %main OriginUpperLeft
        %void = OpTypeVoid
        %function = OpTypeFunction %void
        %main = OpFunction %void None %function
        %entry = OpLabel
        OpReturn
        OpFunctionEnd""")
    found = [(entry.name, entry.stage) for entry in shaderir.from_spirv(spirv).entry_points]
    assert found == [("main", "compute"), ("main_1", "fragment")]


def test_early_fragment_tests_are_kept():
    module = shaderir.from_spirv(glsl("layout(early_fragment_tests) in; void main() {}", stage="frag"))
    assert "EarlyFragmentTests" in tools.disassemble(shaderir.compile(shaderir.ir.parse(str(module))).spirv)
    with pytest.raises(CompileError, match="WGSL cannot express the mode EarlyFragmentTests"):
        shaderir.to_wgsl(module)


def test_atomics_and_row_major_matrices_come_out_as_wgsl(device):
    source = """
        layout(local_size_x = 8) in;
        struct Tally { uint count; float weight; };
        layout(binding = 0) buffer Tallies { Tally tallies[]; };
        layout(binding = 1, row_major) uniform Camera { mat4 view; };
        shared uint total;
        void main() {
            total = 0u;
            memoryBarrierShared(); barrier();
            atomicAdd(total, gl_LocalInvocationIndex);
            atomicMax(tallies[0].count, gl_LocalInvocationIndex);
            barrier();
            if (gl_LocalInvocationIndex == 0u) {
                Tally t = tallies[2]; t.count += total; t.weight = view[1].x; tallies[1] = t;
            }
        }"""
    module = shaderir.from_spirv(glsl(source))
    before, wgsl = str(module), shaderir.to_wgsl(module)
    assert "count: atomic<u32>" in wgsl and str(module) == before
    tallies = np.array([(0, 0), (0, 0), (100, 0)], [("count", "u4"), ("weight", "f4")])
    device.kernel(wgsl).dispatch(1, tallies=tallies, Camera={"view": np.arange(16, dtype="f4").reshape(4, 4)})
    assert tallies.tolist() == [(7, 0), (128, 1), (100, 0)]


@pytest.mark.parametrize("passes", [[], ["optimize"]])
def test_std140_strides_come_out_as_wgsl_with_the_same_bytes(passes, device):
    source = """
        struct Item { float weights[2]; mat2 turn; };
        layout(binding = 0, std140) uniform In { Item item; vec2 grid[2][2]; layout(row_major) mat2x3 m; };
        layout(binding = 1, std140) buffer Out { Item items[2]; uint counts[]; };
        void main() {
            uint one = counts[0] + 1u;
            items[0] = item;
            items[1] = Item(float[](7.0, 8.0), mat2(grid[one][0], grid[0][one]));
            items[one].turn[one].x += (m * item.turn[counts[0]]).z;
            atomicAdd(counts[one], counts.length());
        }"""
    spirv = glsl(source)
    module = shaderir.from_spirv(spirv)
    shaderir.transforms.run(module, passes)
    kernels = {"as it is": device.kernel(spirv), "as WGSL": device.kernel(shaderir.to_wgsl(module))}
    given = np.arange(44, dtype=np.float32).view(np.uint8)
    found = results(kernels, "Out", In=given, Out=np.zeros(176, np.uint8))
    assert_all(found)
    assert found["as WGSL"].view(np.uint32)[36] == 3


@pytest.mark.parametrize(
    ("fences", "counter"),
    [
        ("groupMemoryBarrier();", "d[8]"),
        ("memoryBarrierShared(); memoryBarrierBuffer();", "total"),
        ("memoryBarrier();", "total"),
    ],
)
def test_a_fence_whose_work_a_barrier_does_is_no_obstacle_to_wgsl(fences, counter):
    source = f"""
        layout(local_size_x = 4) in;
        layout(binding = 0) buffer B {{ uint d[]; }};
        shared uint total;
        void main() {{
            uint i = gl_LocalInvocationIndex;
            d[i] = i;
            atomicAdd({counter}, 1u);
            {fences} barrier();
            d[4u + i] = d[3u - i] + {counter};
        }}"""
    d = np.zeros(9, np.uint32)
    shaderir.Interpreter().kernel(shaderir.to_wgsl(shaderir.from_spirv(glsl(source)))).dispatch(1, d=d)
    assert d[4:8].tolist() == [7, 6, 5, 4]


BUFFER = "layout(binding = 0) buffer B { uint d[]; };"
PUSH = "layout(push_constant) uniform P"


@pytest.mark.parametrize(
    ("source", "what"),
    [
        (
            "#extension GL_EXT_scalar_block_layout : require\n"
            "layout(binding = 0, scalar) buffer B { vec3 d[]; }; void main() { d[0] = d[1]; }",
            "a stride of 12 bytes",
        ),
        (
            f"{BUFFER} {PUSH} {{ layout(offset = 4) uint n; }}; void main() {{ d[0] = n; }}",
            "the offsets of the members of P",
        ),
        (
            f"{BUFFER} {PUSH} {{ uint n[2]; }}; void main() {{ d[0] = n[1]; }}",
            "push constants",
        ),
        (
            f"{BUFFER} layout(binding = 0) buffer C {{ int e[]; }}; void main() {{ d[0] = e[1]; }}",
            "'d' and 'e'",
        ),
        (f"{BUFFER} void main() {{ memoryBarrierBuffer(); atomicAdd(d[0], 1u); }}", "a memory barrier"),
        (f"{BUFFER} void main() {{ memoryBarrier(); barrier(); atomicAdd(d[0], 1u); }}", "a memory barrier"),
        ("layout(binding = 0) buffer B { uvec2 v; }; void main() { atomicOr(v.y, 1u); }", "on a plain u32"),
        (samples.SPECIALIZED, "an array that the override"),
        (samples.MATRIX_PRODUCT, "that (an|the) override"),
    ],
)
def test_what_wgsl_cannot_express_is_named(source, what):
    module = shaderir.from_spirv(glsl(source, *MATRICES if "coopmat" in source else [TYPES]))
    with pytest.raises(CompileError) as caught:
        shaderir.to_wgsl(module)
    assert re.search(f"WGSL cannot express .*{what}", str(caught.value))
