"""The scalars that core WGSL lacks: their spelling, warnings and errors, in WGSL and in IR text."""

import numpy as np
import pytest

import shaderir
from shaderir import ir
from shaderir.core.types import SCALARS

ENABLE = "enable f16, shaderir_narrow_integers;"


def warnings_of(source):
    return [found.message.partition(" ")[0] for found in shaderir.parse(source).warnings]


def test_each_type_that_browsers_lack_is_reported_once():
    source = """
        const a = 1li + i64(2); const b = vec2<u64>(1lu); const c = 1.5lf;
        var<workgroup> sum: atomic<f32>; var<workgroup> other: atomic<f32>;"""
    assert warnings_of(source) == ["i64", "u64", "f64", "atomic<f32>"]
    assert warnings_of("diagnostic(off, shaderir.portability);" + source) == []
    with pytest.raises(
        shaderir.CompileError, match="i64 is not standard WGSL: wgpu has it, but browsers lack it"
    ):
        shaderir.parse("diagnostic(error, shaderir.portability);" + source)


def test_a_shader_may_give_the_names_its_own_meanings():
    source = "alias u64 = vec2u; struct f64 { high: f32, low: f32 } fn u8(x: u64) -> f64 { return f64(); }"
    assert warnings_of(source) == []
    assert warnings_of(shaderir.to_wgsl(shaderir.parse(source))) == []


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("var<private> x: u8;", "the type u8 needs 'enable shaderir_narrow_integers;'"),
        ("const x = vec2<i16>();", "the type i16 needs 'enable shaderir_narrow_integers;'"),
        (f"{ENABLE} const x: i8 = 128;", "128 cannot be represented as i8"),
        ("const x: u64 = -1;", "-1 cannot be represented as u64"),
        ("const x = 18446744073709551616lu;", "does not fit in u64"),
        ("const x = 1li + 1i;", "numbers of different types need a conversion"),
        ("const x = f32(1e300lf);", "cannot be represented as f32"),
        (f"{ENABLE} fn f(x: u8) {{ _ = x << 8; }}", "cannot shift by 8: u8 has 8 bits"),
        ("fn f(x: u64) { _ = x >> 64; }", "cannot shift by 64: u64 has 64 bits"),
        (f"{ENABLE} fn f(x: i16) {{ _ = extractBits(x, 9, 8); }}", "more than the 16 bits"),
        ("const x = bitcast<u64>(1u);", "they have 32 and 64 bits"),
        (
            "var<private> a: array<f32, 4>; fn f() { a[4294967296lu] = 1; }",
            "index 4294967296 is out of bounds",
        ),
        ("var<private> a: array<f32, 4lu>;", "an array's count must be i32 or u32, not u64"),
        ("var<workgroup> a: atomic<f64>;", "must be i32, u32, i64, u64 or f32, not f64"),
        ("var<workgroup> a: atomic<f32>; fn f() { atomicMax(&a, 1); }", "no overload of 'atomicMax'"),
        (
            f"{ENABLE} fn f(x: u8) {{ switch x {{ case 256, default {{}} }} }}",
            "256 cannot be represented as u8",
        ),
    ],
)
def test_errors(source, message):
    with pytest.raises(shaderir.CompileError) as caught:
        shaderir.parse(source)
    assert message in str(caught.value)


def test_abstract_numbers_still_prefer_the_standard_types():
    shaderir.parse("""
        fn f(n: u32, c: bool) {
            let a: i32 = countOneBits(1) + (1 << n) + select(1, 2, c);
            let b: f32 = ldexp(1.0, i32(n)) + select(1.0, 2, c);
        }
        const_assert bitcast<f64>(0x4000000000000000) == 2 && bitcast<u64>(vec2(1, 2)) == 0x200000001;
        const_assert u32(0x100000001lu) == 1 && i64(0xfffffffffffffffflu) == -1;""")


def extremes(scalar):
    if scalar.is_integer:
        return np.array([scalar.min, scalar.max, 1, scalar.min + 1], scalar.dtype)
    limits = np.finfo(scalar.dtype)
    return np.array([limits.max, -np.inf, 1 / 3, -limits.smallest_normal], scalar.dtype)


@pytest.mark.parametrize("scalar", [s for s in SCALARS.values() if s.name != "bool"], ids=str)
def test_extreme_constants_survive_ir_text_wgsl_and_spirv(runner, needs, scalar):
    needs(kinds=[scalar.name])
    module = shaderir.parse(f"""{ENABLE}
        @group(0) @binding(0) var<storage, read_write> out: array<vec4<{scalar}>, 2>;
        @compute @workgroup_size(1) fn main() {{ out[0] = vec4(1); out[1].x = 1; }}""")
    whole, first = [inst for inst in module.walk() if isinstance(inst, ir.Store)]
    whole.set_operand(1, ir.Constant.of(whole.value.type, extremes(scalar)))
    first.set_operand(1, ir.Constant.of(scalar, extremes(scalar)[0]))
    read_back = ir.parse(str(module))
    assert str(read_back) == str(module)
    out = np.zeros((2, 4), scalar.dtype)
    runner.kernel(shaderir.to_wgsl(read_back)).dispatch(1, out=out)
    assert out.ravel()[:5].tolist() == [*extremes(scalar).tolist(), extremes(scalar)[0]]


@pytest.mark.parametrize(
    ("constant", "message"),
    [("u8(256)", "from 0 to 255"), ("-1lu", "out of u64's range"), ("1e999lf", "out of f64's range")],
)
def test_ir_text_refuses_a_constant_out_of_range(constant, message):
    text = str(shaderir.parse("fn f() { let x = 7u; }")).replace("7u", constant)
    with pytest.raises(shaderir.CompileError, match=message):
        ir.parse(text)
