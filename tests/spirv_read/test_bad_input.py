import struct
import tracemalloc

import numpy as np
import pytest

import shaderir
from shaderir import ArgumentError, CompileError
from shaderir.spirv_read import reflect
from tests.spirv_read import mutations
from tests.spirv_read.support import assembly, glsl, read_word, write_word


@pytest.fixture(scope="module")
def copying():
    return assembly(read_word("x", 0) + write_word(0, "x") + "OpReturn")


def test_either_byte_order_and_any_buffer_reads(copying):
    swapped = np.frombuffer(copying, np.uint32).byteswap()
    expected = str(shaderir.from_spirv(copying))
    for data in (swapped.tobytes(), swapped, bytearray(copying)):
        assert str(shaderir.from_spirv(data)) == expected
    assert reflect(swapped.tobytes()).spirv == copying


def test_every_truncation_is_refused(copying):
    for length in (*range(40), *range(40, len(copying), 7), *range(len(copying) - 80, len(copying))):
        with pytest.raises(CompileError, match=r"header|Op[A-Z]|cut short"):
            shaderir.from_spirv(copying[:length])


def with_header_word(spirv, index, word):
    return spirv[: 4 * index] + struct.pack("<I", word) + spirv[4 * index + 4 :]


@pytest.mark.parametrize(
    ("index", "word", "message"),
    [
        (0, 0x2074_6F6E, "k.spv: this is not SPIR-V"),
        (1, 0x0001_0700, "version 1.7; SPIR-V 1.0 to 1.6 can be read"),
        (3, 4_000_000_000, "id bound is 4,000,000,000; SPIR-V allows 4,194,303"),
        (3, 3, r"OpType\w+ \(instruction \d+, at byte \d+\) defines %\d+, which is outside"),
        (5, 17, r"OpCapability \(instruction 1, at byte 20\) has a length of 0 words"),
    ],
)
def test_a_bad_header_is_refused(copying, index, word, message):
    with pytest.raises(CompileError, match=message):
        shaderir.from_spirv(with_header_word(copying, index, word), "k.spv")


def test_text_is_not_taken_for_a_module():
    with pytest.raises(ArgumentError, match="is given as bytes, not as str"):
        shaderir.from_spirv("OpCapability Shader")


def test_an_error_shows_its_instruction():
    with pytest.raises(CompileError) as caught:
        shaderir.from_spirv(assembly("%sum = OpFAdd %float %u1 %nothing\nOpReturn"), "k.spv")
    head, shown, _ = str(caught.value).splitlines()
    assert (
        head.startswith("k.spv:") and "OpFAdd: %" in head and "is not a value that is defined before" in head
    )
    assert " = OpFAdd %" in shown


def doubling(step, levels):
    return "\n".join(step.format(n=n, below=n - 1) for n in range(1, levels))


@pytest.mark.parametrize(
    ("declarations", "message"),
    [
        (
            "%t0 = OpTypeStruct %uint\n" + doubling("%t{n} = OpTypeStruct %t{below}", 5000),
            "nest more than 255",
        ),
        (
            "%t0 = OpTypeStruct %uint\n" + doubling("%t{n} = OpTypeStruct %t{below} %t{below}", 60),
            "the type takes",
        ),
        (
            "%t0 = OpTypeStruct %uint\n%c0 = OpConstantComposite %t0 %u1\n"
            + doubling(
                "%t{n} = OpTypeArray %t{below} %u2\n%c{n} = OpConstantComposite %t{n} %c{below} %c{below}", 29
            ),
            "constants have at most",
        ),
    ],
    ids=["deep types", "huge types", "huge constants"],
)
def test_small_modules_that_describe_huge_things_are_refused_cheaply(declarations, message):
    spirv = assembly("OpReturn", declarations)
    tracemalloc.start()
    try:
        with pytest.raises(CompileError, match=message):
            shaderir.from_spirv(spirv)
        assert tracemalloc.get_traced_memory()[1] < 100 << 20
    finally:
        tracemalloc.stop()


def test_long_chains_of_constants_and_calls_need_no_stack():
    constants = "%c0 = OpSpecConstant %uint 1\n" + doubling(
        "%c{n} = OpSpecConstantOp %uint IAdd %c{below} %u1", 1500
    )
    call = "%f{n} = OpFunction %void None %function\n%l{n} = OpLabel\n%r{n} = OpFunctionCall %void %f{below}"
    functions = "%f0 = OpFunction %void None %function\n%l0 = OpLabel\nOpReturn\nOpFunctionEnd\n"
    functions += doubling(call + "\nOpReturn\nOpFunctionEnd", 1500)
    body = f"{write_word(0, 'c1499')}%r = OpFunctionCall %void %f1499\nOpReturn"
    module = shaderir.from_spirv(assembly(body, f"{constants}\n{functions}", "OpDecorate %c0 SpecId 0"))
    assert len(module.functions) == 1501
    assert sum(isinstance(inst, shaderir.ir.Binary) for inst in module.walk()) == 1499


def test_what_the_ir_lacks_is_one_error_that_names_the_capability():
    source = """
        layout(buffer_reference) buffer Words { uint words[]; };
        layout(push_constant) uniform Push { Words target; };
        void main() { target.words[0] = 1u; }"""
    spirv = glsl(source, "EXT_buffer_reference")
    with pytest.raises(
        CompileError, match=r"capability PhysicalStorageBufferAddresses; device\.kernel"
    ) as caught:
        shaderir.from_spirv(spirv)
    assert len(caught.value.diagnostics) == 1
    assert reflect(spirv).bindings[0].dtype["target"] == np.uint64
    body = "%a = OpAccessChain %to_word %in %u0 %u0\n%p = OpSelect %to_word %yes %a %a\nOpReturn"
    with pytest.raises(CompileError, match=r"OpSelect: .*the capability VariablePointers"):
        shaderir.from_spirv(
            assembly(body, "%yes = OpConstantTrue %bool", "", "OpCapability VariablePointers")
        )


def test_running_as_it_is_is_not_suggested_where_nothing_could_be_bound():
    source = "layout(binding = 0, r32f) uniform imageBuffer b; void main() { imageStore(b, 0, vec4(1)); }"
    with pytest.raises(CompileError, match="capability ImageBuffer") as caught:
        shaderir.from_spirv(glsl(source))
    assert "as it is" not in str(caught.value)


def test_mutants_give_a_verified_module_or_a_compile_error():
    read = [mutations.is_read(mutations.mutant(seed)) for seed in range(250)]
    assert 15 < sum(read) < 200


def test_a_refused_instruction_is_also_shown_at_its_line_of_source():
    source = (
        "layout(binding = 0, r32ui) uniform uimage2D i;\nvoid main() { imageAtomicAdd(i, ivec2(0), 1u); }"
    )
    with pytest.raises(CompileError, match=r"(?s)no atomics on images.*k\.comp:2:1: note: it comes from"):
        shaderir.from_spirv(glsl(source, flags=("-V", "-g")))


def test_a_forward_pointer_cannot_make_a_type_contain_itself():
    declarations = "OpTypeForwardPointer %loop PhysicalStorageBuffer\n%loop = OpTypeStruct %loop"
    with pytest.raises(CompileError, match=r"OpTypeStruct: %\d+ is declared twice"):
        reflect(assembly("OpReturn", declarations))
