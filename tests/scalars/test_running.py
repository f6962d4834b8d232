"""The scalars that core WGSL lacks in buffers, indices, switches, overrides and print."""

import numpy as np
import pytest

import shaderir
from shaderir.interpreter import CheckError
from tests.builtins.cases import DTYPES, ENABLE, EXTRA
from tests.cli.conftest import cli, own_passes  # noqa: F401

MAIN = "@compute @workgroup_size(1) fn main()"
INTEGERS = [kind for kind in EXTRA if kind != "f64"]


@pytest.fixture
def every_width(needs):
    needs(kinds=EXTRA)


@pytest.mark.parametrize("space", ["storage", "uniform", "immediate"])
def test_a_struct_of_every_width_is_read_and_written_in_its_layout(runner, needs, every_width, space):
    needs("uniformAndStorageBuffer8BitAccess", "storagePushConstant8", "storagePushConstant16")
    # A uniform with such an array breaks Vulkan's layout rules, and is read word by word.
    tail = "vec3<i16>" if space == "immediate" else "array<i16, 3>"
    place = "" if space == "immediate" else "@group(0) @binding(0)"
    kernel = runner.kernel(f"""{ENABLE}
        struct S {{ a: u8, b: i64, c: vec3<i8>, d: u8, e: u16, f: mat2x2<f64>, g: u64, h: {tail} }}
        {place} var<{space}> given: S;
        @group(0) @binding(1) var<storage, read_write> out: S;
        {MAIN} {{ var s = given; s.d += 1; s.h[s.a] = given.h[s.a - 1]; out = s; }}""")
    dtype = next(binding.dtype for binding in kernel.bindings if binding.name == "out")
    assert [dtype.fields[name][1] for name in "abcdefgh"] == [0, 8, 16, 19, 20, 32, 64, 72]
    given = {"a": 2, "b": -(2**63), "c": [-1, 2, -128], "d": 255, "e": 65535, "g": 2**64 - 1}
    given |= {"f": [[0.1, 1e300], [3, 4]], "h": [-3, -32768, 5]}
    out = np.zeros((), dtype)
    kernel.dispatch(1, given=given, out=out)
    assert {name: out[name].tolist() for name in given} == given | {"d": 0, "h": [-3, -32768, -32768]}


@pytest.mark.parametrize("count", [1, 5, 8])
def test_neighbours_write_single_bytes_of_a_buffer_of_any_length(runner, needs, count):
    needs(kinds=["u8"])
    kernel = runner.kernel(f"""{ENABLE}
        @group(0) @binding(0) var<storage, read_write> bytes: array<u8>;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {{
            if i < arrayLength(&bytes) {{ bytes[i] += u8(arrayLength(&bytes)); }}
        }}""")
    memory = np.full(20, 250, np.uint8)
    kernel.dispatch(1, bytes=memory[3 : 3 + count])
    assert memory.tolist() == [250] * 3 + [(250 + count) % 256] * count + [250] * (17 - count)


@pytest.mark.parametrize("place", ["@group(0) @binding(0) var<uniform>", "var<immediate>"])
def test_a_binding_of_one_byte(runner, needs, place):
    needs("uniformAndStorageBuffer8BitAccess", "storagePushConstant8", kinds=["i8"])
    kernel = runner.kernel(f"""{ENABLE}
        {place} given: i8;
        @group(0) @binding(1) var<storage, read_write> out: i8;
        {MAIN} {{ out = -given; }}""")
    out = np.zeros(1, np.int8)
    kernel.dispatch(1, given=-127, out=out)
    assert out.tolist() == [127]


def test_an_rgb_image_binds_to_padded_vectors_of_u8(runner, needs):
    needs(kinds=["u8"])
    kernel = runner.kernel(f"""{ENABLE}
        @group(0) @binding(0) var<storage, read_write> pixels: array<vec3<u8>>;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {{
            pixels[id.x] = pixels[id.x].bgr;
        }}""")
    image = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    expected = image[..., ::-1].tolist()
    kernel.dispatch(8, pixels=image)
    assert image.tolist() == expected
    raw = np.arange(8, dtype=np.uint8)
    kernel.dispatch(2, pixels=raw)
    assert raw.tolist() == [2, 1, 0, 3, 6, 5, 4, 7]


@pytest.mark.parametrize("kind", EXTRA)
def test_strided_device_arrays_bind(device, kind):
    kernel = device.kernel(f"""{ENABLE}
        @group(0) @binding(0) var<storage, read_write> a: array<{kind}>;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {{ a[id.x] *= 3; }}""")
    expected = np.arange(14, dtype=DTYPES[kind])
    array = device.array(expected)
    kernel.dispatch(5, a=array[1::3])
    expected[1::3] *= 3
    np.testing.assert_array_equal(array.numpy(), expected, strict=True)


def test_python_numbers_bind_exactly_or_are_refused(runner, needs):
    needs(kinds=["u64", "i8"])
    kernel = runner.kernel(f"""{ENABLE}
        @group(0) @binding(0) var<storage> wide: vec2<u64>;
        @group(0) @binding(1) var<storage> narrow: i8;
        @group(0) @binding(2) var<storage, read_write> out: vec2<u64>;
        {MAIN} {{ out = wide + u64(narrow); }}""")
    out = np.zeros(2, np.uint64)
    kernel.dispatch(1, wide=[5, 2**64 - 1], narrow=-2, out=out)
    assert out.tolist() == [3, 2**64 - 3]
    for wrong in ({"wide": [0, 2**64]}, {"wide": [0, -1]}, {"narrow": 128}):
        with pytest.raises(shaderir.ArgumentError, match="out of the range"):
            kernel.dispatch(1, **{"wide": [0, 0], "narrow": 0, "out": out} | wrong)
    with pytest.raises(shaderir.ArgumentError, match="needs uint64, but the array is int64"):
        kernel.dispatch(1, wide=np.zeros(2, np.int64), narrow=0, out=out)


@pytest.mark.parametrize("kind", INTEGERS)
def test_an_index_or_a_selector_of_any_width(runner, needs, kind):
    needs(kinds=[kind])
    limits = np.iinfo(DTYPES[kind])
    alias = 2**32 + 1 if limits.bits == 64 else 100  # Cut to 32 bits, the first would be in range.
    module = shaderir.parse(f"""{ENABLE}
        @group(0) @binding(0) var<storage> given: array<{kind}>;
        @group(0) @binding(1) var<storage, read_write> out: array<vec2u>;
        const HIGHEST = ~{kind}({limits.min + 1} - 1);
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {{
            let i = given[id.x];
            out[id.x].x = array(10u, 11, 12, 13)[i];
            switch i {{
                case 1 {{ out[id.x].y = 1; }}
                case HIGHEST {{ out[id.x].y = 2; }}
                case ~HIGHEST {{ out[id.x].y = 3; }}
                default {{}}
            }}
        }}""")
    kernel = runner.kernel(shaderir.to_wgsl(shaderir.ir.parse(str(module))), passes=["optimize"])
    out = np.zeros((4, 2), np.uint32)
    kernel.dispatch(4, given=np.array([1, limits.max, limits.min, alias], DTYPES[kind]), out=out)
    assert out.tolist() == [[11, 1], [13, 2], [13 if limits.min else 10, 3], [13, 0]]


def test_optimizing_keeps_what_a_change_of_width_does(runner, every_width):
    expressions = {
        "u32(u8(x))": 0x34,
        "u32(i8(x + 0x80))": 2**32 - 0x4C,
        "u32(i16((u64(x) << 48) >> 48))": 0x1234,
        "u32(bitcast<vec2<u16>>((x & 0xff) | 0x10000).y < 2)": 1,
        "u32(bitcast<u64>(vec2(x & 1, x & 4)) > 4)": 1,
        "u32(((u8(x) | 16) >> ((x & 8) | 8)) > 0)": 1,
        "u32(u8(x) & 255) + u32(((u64(x) << 32) & 0xffffffff) != 0)": 0x34,
        "u32(u8(x & 255) + 250 < 250)": 1,
    }
    stores = " ".join(f"out[{i}] = {text};" for i, text in enumerate(expressions))
    source = f"""{ENABLE}
        @group(0) @binding(0) var<storage, read_write> out: array<u32>;
        {MAIN} {{ let x = out[0]; {stores} }}"""
    out = np.full(len(expressions), 0x1234, np.uint32)
    runner.kernel(source, passes=["optimize"]).dispatch(1, out=out)
    assert out.tolist() == list(expressions.values())


OVERRIDES = f"""{ENABLE} enable shaderir_print;
    override big: u64; override small = i8(-3); override real = 0.1lf; override twice = big * 2 + 1;
    {MAIN} {{
        print(big, twice, vec2(small, 127), real, mat2x2<f64>(real, 0, 0, 1e300), u16(big), -i64(small));
    }}
"""


def test_overrides_and_print_keep_every_bit(runner, every_width):
    with shaderir.capture_prints() as printed:
        runner.kernel(OVERRIDES, overrides={"big": 2**63 - 1, "real": 1 + 2**-52}).dispatch(1)
    [line] = printed.lines
    real = 1 + 2**-52
    expected = [2**63 - 1, 2**64 - 1, [-3, 127], real, [[real, 0], [0, 1e300]], 65535, 3]
    assert [value.tolist() for value in line.values] == expected
    assert [value.dtype.str[1:] for value in line.values] == ["u8", "u8", "i1", "f8", "f8", "u2", "i8"]


@pytest.mark.parametrize("wrong", [{"big": 2**64}, {"big": -1}, {"small": 128}, {"real": 10**309}])
def test_an_override_out_of_range_is_refused(wrong):
    with pytest.raises(shaderir.ArgumentError, match="cannot hold"):
        shaderir.compile(OVERRIDES, overrides={"big": 0} | wrong)


def test_subgroup_matrices_of_bytes_multiply_into_32_bits():
    source = f"""{ENABLE} enable subgroup_matrix;
        @group(0) @binding(0) var<storage> a: array<i8>;
        @group(0) @binding(1) var<storage> packed: array<u32>;
        @group(0) @binding(2) var<storage, read_write> out: array<i32>;
        @compute @workgroup_size(8) fn main() {{
            let left = subgroupMatrixLoad<subgroup_matrix_left<i8, 16, 16>, row_major>(&a, 0, 16);
            let right = subgroupMatrixLoad<subgroup_matrix_right<i8, 16, 16>, row_major>(&packed, 0, 4);
            let product = subgroupMatrixMultiply<subgroup_matrix_result<i32, 16, 16>>(left, right);
            subgroupMatrixStore<row_major>(&out, 0, product, 16);
        }}"""
    assert {"cooperativeMatrix", "shaderInt8"} <= shaderir.compile(source).features
    a, b = np.random.default_rng(0).integers(-128, 128, (2, 16, 16), np.int8)
    out = np.zeros((16, 16), np.int32)
    shaderir.Interpreter(subgroup_size=8).kernel(source).dispatch(1, a=a, packed=b.view(np.uint32), out=out)
    np.testing.assert_array_equal(out, a.astype(np.int32) @ b)


def test_the_race_checker_tells_bytes_apart():
    source = f"""{ENABLE}
        struct S {{ wide: u64, bytes: array<u8, 8> }}
        @group(0) @binding(0) var<storage, read_write> s: S;
        override sharing = 1u;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {{
            s.bytes[7 - i / sharing] = u8(s.wide);
        }}"""
    interpreter, data = shaderir.Interpreter(), np.zeros(16, np.uint8)
    interpreter.kernel(source).dispatch(1, s=data)
    with pytest.raises(CheckError, match=r"data race within a workgroup on 's.bytes\[7\]'"):
        interpreter.kernel(source, overrides={"sharing": 2}).dispatch(1, s=data)


def test_the_command_line(cli, tmp_path):  # noqa: F811
    (tmp_path / "k.wgsl").write_text(f"""{ENABLE}
        override step: u64;
        @group(0) @binding(0) var<storage> a: array<i8>;
        @group(0) @binding(1) var<storage, read_write> out: array<u64, 2>;
        {MAIN} {{ out = array(step, u64(a[1])); }}""")
    assert "warning: u64 is not standard WGSL" in cli("check k.wgsl").stderr
    cli("check --strict k.wgsl", status=1)
    cli(f"run k.wgsl --device interpreter --override step={2**64 - 3} --in a=[1,-1] --out out=out.npy")
    assert np.load("out.npy").tolist() == [2**64 - 3, 2**64 - 1]
    cli("transform k.wgsl --override step=5 --passes optimize --check")
