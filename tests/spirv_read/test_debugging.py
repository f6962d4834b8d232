"""The interpreter's checks on GLSL, and the lines at which they are shown."""

import numpy as np
import pytest

import shaderir
from shaderir.interpreter import CheckError
from shaderir.spirv_emit import tools
from tests.spirv_read.support import TYPES, assert_all, every_way, glsl, results

REVERSE = """layout(local_size_x = 16) in;
layout(binding = 0) buffer Data { uint data[]; };
shared uint tile[16];
void main() {
    uint i = gl_LocalInvocationIndex;
    tile[i] = data[i];
    BETWEEN
    data[i] = tile[i ^ DISTANCE];
}"""


def interpret(spirv, size=16):
    kernel, data = (
        shaderir.Interpreter().kernel(shaderir.from_spirv(spirv, "k.spv")),
        np.arange(size, dtype="u4"),
    )
    kernel.dispatch(1, **{kernel.bindings[0].name: data})
    return data


def reverse(between, distance=15, flags=()):
    source = REVERSE.replace("BETWEEN", between).replace("DISTANCE", f"{distance}u")
    return glsl(source, "KHR_shader_subgroup_basic", flags=("--target-env", "vulkan1.1", *flags))


@pytest.mark.parametrize("flags", [("-g",), ("-gVS",)])
@pytest.mark.parametrize("optimized", [False, True])
def test_a_race_is_shown_at_its_lines_of_glsl(flags, optimized):
    spirv = reverse("", flags=flags)
    with pytest.raises(CheckError) as caught:
        interpret(tools.optimize(spirv) if optimized else spirv)
    message = str(caught.value)
    assert "data race within a workgroup on 'tile[15]'" in message
    assert message.startswith("k.comp:8:") and "\nk.comp:6:" in message
    assert "    data[i] = tile[i ^ 15u];\n" in message and "    tile[i] = data[i];\n" in message


def test_without_debug_information_a_race_is_shown_at_its_instruction():
    spirv = reverse("")
    with pytest.raises(CheckError) as caught:
        interpret(spirv)
    place, shown = str(caught.value).splitlines()[:2]
    line = int(place.split(":")[1])
    listing = [text for text in tools.disassemble(spirv).splitlines() if not text.startswith(";")]
    assert place.startswith("k.spv:") and "OpLoad" in shown and "OpLoad" in listing[line - 1]


def test_lines_survive_without_the_text_of_their_file():
    wgsl = "@group(0) @binding(0) var<storage, read_write> d: array<u32>;\n"
    wgsl += "@compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {\n  d[0] = i;\n}"
    with pytest.raises(CheckError, match=r"^own\.wgsl:3:3: error: data race"):
        interpret(shaderir.compile(wgsl, path="own.wgsl", debug=True).spirv)


@pytest.mark.parametrize("between", ["barrier();", "memoryBarrierShared(); barrier();"])
def test_a_barrier_orders_shared_memory(between):
    assert interpret(reverse(between)).tolist() == list(range(16))[::-1]


def test_a_subgroup_barrier_orders_only_its_subgroup(device):
    assert interpret(reverse("subgroupBarrier();", 7)).tolist() == [i ^ 7 for i in range(16)]
    kernels = every_way(reverse("subgroupBarrier();", 1), device)
    assert_all(results(kernels, "data", data=np.arange(16, dtype="u4")), np.arange(16) ^ 1)
    for between, distance in (("subgroupBarrier();", 8), ("memoryBarrierShared();", 1)):
        with pytest.raises(CheckError, match="data race"):
            interpret(reverse(between, distance))


def test_buffers_need_a_memory_barrier_too():
    source = """layout(local_size_x = 8) in;
        layout(binding = 0) coherent buffer Data { uint data[]; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            data[i] = 9u; FENCE barrier(); data[8u + i] = data[7u - i];
        }"""
    assert interpret(glsl(source.replace("FENCE", "memoryBarrierBuffer();"))).tolist() == [9] * 16
    with pytest.raises(CheckError, match="data race"):
        interpret(glsl(source.replace("FENCE", "")))


HISTOGRAM = """layout(local_size_x = 16) in;
    layout(binding = 0) buffer Data { uint data[]; };
    shared uint bins[4];
    void main() {
        uint i = gl_LocalInvocationIndex;
        if (i < 4u) bins[i] = 0u;
        FIRST
        atomicAdd(bins[data[i] % 3u], 1u);
        SECOND
        data[i] = bins[i % 4u];
    }"""


def histogram(first="barrier();", second="barrier();"):
    return glsl(HISTOGRAM.replace("FIRST", first).replace("SECOND", second))


def test_atomics_on_plain_integers_race_only_with_plain_accesses(device):
    assert_all(
        results(every_way(histogram(), device), "data", data=np.arange(16, dtype="u4")), [6, 5, 5, 0] * 4
    )
    for spirv in (histogram(first=""), histogram(second="")):
        with pytest.raises(CheckError, match=r"data race within a workgroup on 'bins\["):
            interpret(spirv)


def test_a_loop_of_compare_and_swap_is_no_race(device):
    source = """layout(local_size_x = 16) in;
        layout(binding = 0) buffer Data { uint data[]; };
        void main() {
            uint seen = data[0], old;
            memoryBarrierBuffer();
            do { old = seen; seen = atomicCompSwap(data[0], old, old + 2u); } while (seen != old);
        }"""
    assert_all(results(every_way(glsl(source), device), "data", data=np.uint32([1])), [33])


def test_a_race_through_two_variables_on_one_binding_is_found():
    source = """layout(local_size_x = 4) in;
        layout(binding = 0) buffer Words { uint words[]; };
        layout(binding = 0) buffer Bytes { uint8_t bytes[]; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            words[1u + i] = 1u; bytes[START + i] = uint8_t(2);
        }"""
    assert interpret(glsl(source.replace("START", "0u"), TYPES), 5).tolist() == [0x02020202, 1, 1, 1, 1]
    with pytest.raises(CheckError, match="data race"):
        interpret(glsl(source.replace("START", "4u"), TYPES), 5)


def test_shared_memory_does_not_start_at_zero():
    source = REVERSE.replace("tile[i] = data[i];", "").replace("BETWEEN", "").replace("DISTANCE", "0u")
    with pytest.raises(CheckError, match="nothing has written it"):
        interpret(glsl(source))
