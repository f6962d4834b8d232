"""Instructions whose meaning is not simply that of one WGSL operation."""

import operator

import numpy as np
import pytest

from tests.spirv_read import samples
from tests.spirv_read.support import (
    MATRICES,
    SUBGROUPS,
    TYPES,
    assembly,
    assert_all,
    every_way,
    glsl,
    read_word,
    results,
    through_the_ir,
    write_word,
)

WORD = 2**32


def signed(number):
    return (number + 2**31) % WORD - 2**31


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# All on operands and results of type uint, whatever the opcode reads them as.
INTEGER_CASES = {
    "OpSDiv %uint %a %b": lambda a, b: truncated(signed(a), signed(b)),
    "OpSRem %uint %a %b": lambda a, b: signed(a) - signed(b) * truncated(signed(a), signed(b)),
    "OpSMod %uint %a %b": lambda a, b: signed(a) % signed(b),
    "OpUMod %uint %a %b": operator.mod,
    "OpSNegate %uint %a": lambda a, b: -a,
    "OpShiftRightArithmetic %uint %a %u3": lambda a, b: signed(a) >> 3,
    "OpBitFieldSExtract %uint %a %u1 %u3": lambda a, b: (a >> 1 & 7) - (a & 8),
    "OpExtInst %uint %glsl SMin %a %b": lambda a, b: min(signed(a), signed(b)),
    "OpExtInst %uint %glsl SAbs %a": lambda a, b: abs(signed(a)),
    "OpExtInst %uint %glsl UMax %a %signed_b": max,
    "OpIAdd %uint %signed_b %a": operator.add,
    "OpSelect %uint %less %u1 %u0": lambda a, b: signed(a) < signed(b),
    "OpSelect %uint %below %u1 %u0": lambda a, b: a < b,
    "OpAtomicSMax %uint %a_at %u1 %u0 %b": lambda a, b: a,
    "OpAtomicLoad %uint %a_at %u1 %u0": lambda a, b: max(signed(a), signed(b)),
}


def test_the_opcode_decides_the_signedness(device):
    body = read_word("a", 0) + read_word("b", 1)
    body += "%signed_b = OpBitcast %int %b\n%less = OpSLessThan %bool %a %b\n"
    body += "%below = OpULessThan %bool %a %signed_b\n"
    body += "".join(f"%r{n} = {case}\n{write_word(n, f'r{n}')}" for n, case in enumerate(INTEGER_CASES))
    kernels = through_the_ir(assembly(body + "OpReturn"), device)
    for a, b in [(7, 3), (-7, 3), (7, -3), (-7, -3), (-6, 3)]:
        given = np.int32([a, b]).view(np.uint32)
        expected = [rule(*given.tolist()) % WORD for rule in INTEGER_CASES.values()]
        assert_all(
            results(kernels, "output", input=given, output=np.zeros(len(expected), np.uint32)), expected
        )


RELATIONS = {
    "Equal": operator.eq,
    "NotEqual": operator.ne,
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}


def test_comparisons_with_nan_and_the_two_float_remainders(device):
    tests = [f"OpF{order}{name} %bool %x %y" for order in ("Ord", "Unord") for name in RELATIONS]
    tests += ["OpIsNan %bool %x", "OpIsInf %bool %y"]
    body = read_word("a", 0) + read_word("b", 1) + "%x = OpBitcast %float %a\n%y = OpBitcast %float %b\n"
    for n, test in enumerate(tests):
        body += f"%t{n} = {test}\n%r{n} = OpSelect %uint %t{n} %u1 %u0\n{write_word(n, f'r{n}')}"
    for n, opcode in enumerate(("FMod", "FRem"), len(tests)):
        body += f"%t{n} = Op{opcode} %float %x %y\n%r{n} = OpBitcast %uint %t{n}\n{write_word(n, f'r{n}')}"
    kernels = through_the_ir(assembly(body + "OpReturn"), device)
    for x, y in [(-5.5, 2), (5.5, -2), (2, 2), (np.nan, 1), (1, np.nan), (1, -np.inf)]:
        unordered = bool(np.isnan([x, y]).any())
        truths = [
            result if unordered else rule(x, y) for result in (False, True) for rule in RELATIONS.values()
        ]
        given = np.float32([x, y]).view(np.uint32)
        found = results(kernels, "output", input=given, output=np.zeros(16, np.uint32))
        assert_all({way: words[:14] for way, words in found.items()}, [*truths, np.isnan(x), np.isinf(y)])
        if np.isfinite([x, y]).all():
            assert_all(
                {way: words[14:].view(np.float32) for way, words in found.items()}, [x % y, np.fmod(x, y)]
            )


def test_quantizing_flushes_denormals_to_zero(device):
    body = f"""{read_word("a", 0)}
        %x = OpBitcast %float %a
        %q = OpQuantizeToF16 %float %x
        %r = OpBitcast %uint %q
        {write_word(0, "r")} OpReturn"""
    kernels = through_the_ir(assembly(body), device)
    for x, expected in [(1e-6, 0), (-3e-5, 0), (2**-14, 2**-14), (1 + 2**-12, 1), (np.inf, np.inf)]:
        given = np.float32([x]).view(np.uint32)
        found = results(kernels, "output", input=given, output=np.zeros(1, np.uint32))
        assert_all({way: words.view(np.float32) for way, words in found.items()}, [expected])


def table(device, type_, statements, extensions=(), inputs=None, lanes=16):
    """Runs statements that call `put(value)`, with x, y and z from the input, in every way."""
    source = f"""
        layout(local_size_x = {lanes}) in;
        layout(binding = 0) readonly buffer In {{ {type_} given[]; }};
        layout(binding = 1) buffer Out {{ {type_} found[]; }};
        uint count = 0u;
        #define put(value) found[count++ * {lanes}u + i] = {type_}(value)
        void main() {{
            uint i = gl_LocalInvocationIndex;
            {type_} x = given[3u * i], y = given[3u * i + 1u], z = given[3u * i + 2u];
            {statements}
        }}"""
    output = np.zeros((statements.count("put("), lanes), inputs.dtype)
    return results(every_way(glsl(source, *extensions), device), "found", given=inputs, found=output)


def random_words(count=48):
    words = np.random.default_rng(1).integers(0, WORD, count, np.uint32)
    words[:6] = WORD - 1, WORD - 1, 0, 2**31, 2**31, 2**31 - 1
    return words


def test_carries_wide_products_and_other_widths(device):
    statements = """
        uint high, low; int signed_high, signed_low;
        put(uaddCarry(x, y, high)); put(high); put(usubBorrow(x, y, high)); put(high);
        umulExtended(x, y, high, low); put(high); put(low);
        imulExtended(int(x), int(y), signed_high, signed_low); put(signed_high); put(signed_low);
        put(bitCount(x)); put(findMSB(int(x))); put(findLSB(x)); put(bitfieldReverse(x));
        put(bitfieldInsert(x, y, 3, 9)); put(bitfieldExtract(x, 5, 11));
        put(int8_t(x) * int8_t(y)); put(uint16_t(x) >> uint8_t(3)); put(int16_t(uint8_t(x)) - int16_t(300));
        put((uint64_t(x) * uint64_t(y) + z) >> 29); put(int64_t(int(x)) / 7l); put(pack32(unpack8(x).wzyx));
        put(unpackDouble2x32(packDouble2x32(uvec2(x, y & 0x3fffffffu))).x);
        uvec4 v = uvec4(x, y, z, 1u); v[x & 3u] = 5u; put(v[y & 3u]); put((v + 1u)[z & 3u]);"""
    assert_all(table(device, "uint", statements, [TYPES], random_words()))


def test_integer_dot_products(device):
    statements = """
        put(dotPacked4x8EXT(x, y)); put(dotPacked4x8EXT(int(x), int(y))); put(dotPacked4x8EXT(int(x), y));
        put(dotEXT(unpack8(int(x)), unpack8(int(y)))); put(dotEXT(unpack8(int(x)), unpack8(y)));
        put(dotEXT(unpack16(x), unpack16(y) >> uint16_t(1)));
        put(dotPacked4x8AccSatEXT(x, y, z | 0xffff0000u));
        put(dotPacked4x8AccSatEXT(int(x), int(y), 2147480000));
        put(dotPacked4x8AccSatEXT(int(x), int(y), -2147480000));"""
    assert_all(table(device, "uint", statements, [TYPES, "EXT_integer_dot_product"], random_words()))


def test_glsl_functions_that_wgsl_has_in_another_form(device):
    statements = """
        float whole; int exponent;
        put(modf(x, whole)); put(whole); put(frexp(y, exponent)); put(exponent); put(ldexp(x, int(z)));
        put(normalize(x)); put(reflect(x, sign(y))); put(faceforward(x, y, z));
        put(refract(0.6, -1.0, abs(z)));
        put(mod(x, y)); put(smoothstep(-1.0, 2.0, x)); put(mix(x, y, z > 0.0)); put(roundEven(x));
        mat2 two = mat2(3.0, x, 0.5, 9.0) + outerProduct(vec2(x, y), vec2(z, 1.0)) / 8.0;
        mat3 three = mat3(two) + mat3(0, 0, x, 0, 0, y, z, 0, 20);
        mat4 four = mat4(three); four[3] = vec4(x, y, z, 30.0); four[0][3] = y;
        put(inverse(two)[0][1]); put(inverse(three)[2][0]); put(inverse(three)[1][2]);
        put(inverse(four)[3][1]); put(inverse(four)[0][2]); put((transpose(three) * vec3(x, y, z)).y);
        put(float16_t(x) * float16_t(2)); put(double(x) * double(y));"""
    inputs = np.random.default_rng(2).uniform(-3, 3, 48).astype(np.float32)
    assert_all(table(device, "float", statements, [TYPES], inputs), tolerance=1e-3)


@pytest.mark.parametrize("guard", ["true", "(z & 3u) != 0u"])
def test_subgroup_operations(guard, device):
    statements = f"""
        put(subgroupShuffleXor(x > y, 1u)); put(subgroupQuadSwapDiagonal(x));
        put(subgroupQuadBroadcast(x, 2u));
        if (!({guard})) return;
        put(subgroupAdd(x)); put(subgroupExclusiveMul(x)); put(subgroupMin(int(x))); put(subgroupXor(x > y));
        put(subgroupInclusiveMax(int(x))); put(subgroupExclusiveMin(x)); put(subgroupExclusiveAnd(x));
        put(subgroupClusteredAdd(x, 4u)); put(subgroupClusteredMax(x, 2u)); put(subgroupInclusiveOr(x > y));
        put(subgroupAllEqual(x > 0u)); put(subgroupAllEqual(uvec2(1u, x))); put(subgroupBroadcastFirst(x));
        uvec4 ballot = subgroupBallot(x > y || subgroupElect());
        put(subgroupBallotBitCount(ballot)); put(subgroupBallotInclusiveBitCount(ballot));
        put(subgroupBallotExclusiveBitCount(ballot)); put(subgroupBallotFindLSB(ballot));
        put(subgroupBallotFindMSB(ballot)); put(subgroupInverseBallot(ballot));
        put(subgroupBallotBitExtract(ballot, 2u));
        put(gl_SubgroupEqMask.x); put(gl_SubgroupLtMask.x); put(gl_SubgroupLeMask.x);
        put(gl_SubgroupGtMask.x); put(gl_SubgroupGeMask.x);"""
    assert_all(table(device, "uint", statements, SUBGROUPS, random_words()))


def test_cooperative_matrices_sized_by_specialization_constants(device):
    if not (configs := [each for each in device.info.matrix_configs if each[3:] == ("f16", "f32")]):
        pytest.skip("the device has no f16 cooperative matrices")
    m, n, k = configs[0][:3]
    chance = np.random.default_rng(3)
    a, b = (chance.integers(-3, 4, shape).astype(np.float16) for shape in ((m, k), (n, k)))
    overrides = {"0": device.info.subgroup_size, "M": m, "N": n, "K": k}
    kernels = every_way(glsl(samples.MATRIX_PRODUCT, *MATRICES), device, overrides)
    found = results(kernels, "c", a=a, b=b, c=np.zeros((m, n), np.float16))
    assert_all(found, -np.maximum(a @ b.T + 1, 0), tolerance=1e-3)
