"""What the lowering passes promise, seen on the device."""

import numpy as np
import pytest

import shaderir

OUT = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;"


def test_indices_are_clamped_unless_turned_off(device):
    source = f"""{OUT}
        @group(0) @binding(1) var<storage> at: array<i32>;
        @compute @workgroup_size(1) fn main() {{
          var local = array(10u, 11u, 12u);
          let value = array(20u, 21u);
          out[0] = local[at[0]];
          out[1] = value[at[1]];
          out[2] = vec3(30u, 31u, 32u)[at[0]];
          out[at[0]] = 7;
        }}"""
    whole = device.zeros(128, np.uint32)
    device.kernel(source).dispatch(1, out=whole[:4], at=np.array([50, -1], np.int32))
    assert whole.numpy().tolist() == [12, 21, 32, 7] + [0] * 124
    ran = []
    shaderir.compile(source, bounds_checks=False, after_each=lambda name, _: ran.append(name))
    assert "matrix-arithmetic" in ran and "bounds-checks" not in ran


@pytest.mark.parametrize("size", [1, 7, 64])
def test_workgroup_memory_starts_at_zero(device, size):
    kernel = device.kernel(
        f"""{OUT}
        struct Cell {{ hits: atomic<u32>, history: array<array<u32, 3>, 2> }}
        override size: u32;
        var<workgroup> cells: array<Cell, 11>;
        @compute @workgroup_size(size)
        fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {{
          if local.x > 0 {{ return; }}
          for (var i = 0; i < 66; i++) {{
            let place = &cells[i / 6].history[i % 2][i % 3];
            out[group.x] += *place + u32(i % 6 == 0) * atomicExchange(&cells[i / 6].hits, 5);
            *place = 9;
          }}
        }}""",
        overrides={"size": size},
    )
    out = np.ones(40, np.uint32)
    kernel.dispatch(40, out=out)
    assert (out == 1).all()


def test_padding_is_never_written(device):
    kernel = device.kernel("""
        struct Item { tag: u32, frame: mat2x3f, @size(32) points: array<vec3u, 1> }
        @group(0) @binding(0) var<storage, read_write> items: array<Item, 2>;
        fn clear(p: ptr<storage, array<Item, 2>, read_write>) { *p = array<Item, 2>(); }
        @compute @workgroup_size(1) fn main() { clear(&items); }""")
    words = np.ones((2, 20), np.uint32)
    kernel.dispatch(1, items=words.reshape(-1).view(np.uint8))
    assert [np.flatnonzero(row == 0).tolist() for row in words] == [[0, 4, 5, 6, 8, 9, 10, 12, 13, 14]] * 2


def test_uniforms_with_storage_layout(device):
    kernel = device.kernel(f"""{OUT}
        struct Inner {{ a: u32 }}
        struct Params {{ first: u32, inner: Inner, after: u32, list: array<vec2u, 3> }}
        @group(0) @binding(1) var<uniform> params: Params;
        fn second(p: ptr<uniform, vec2u>) -> u32 {{ return p.y; }}
        @compute @workgroup_size(3) fn main(@builtin(local_invocation_index) i: u32) {{
          let whole = params;
          out[i] = second(&params.list[i]) * 1000 + whole.list[i].x * 100 + whole.inner.a * 10 + params.after;
        }}""")
    out = np.zeros(3, np.uint32)
    kernel.dispatch(1, out=out, params=np.arange(10, dtype=np.uint32).view(np.uint8))
    assert out.tolist() == [5412, 7612, 9812]


def test_linear_indices(device):
    kernel = device.kernel(f"""{OUT}
        @compute @workgroup_size(2, 3, 1)
        fn main(@builtin(global_invocation_index) i: u32, @builtin(workgroup_index) group: u32) {{
          out[i] = group;
        }}""")
    out = np.zeros((2, 12, 6), np.uint32)
    kernel.dispatch((3, 4, 2), out=out)
    np.testing.assert_array_equal(out, np.arange(24).reshape(2, 4, 3).repeat(3, 1).repeat(2, 2))


@pytest.mark.parametrize(
    ("offset", "stride", "fits"), [(0, 8, True), (1, 9, True), (2, 9, False), (0, 2**31, False)]
)
def test_subgroup_matrices_stay_in_their_array(device, offset, stride, fits):
    kernel = device.kernel("""
        enable chromium_experimental_subgroup_matrix;
        @group(0) @binding(0) var<storage, read_write> data: array<f32>;
        var<immediate> at: vec2u;
        @compute @workgroup_size(64) fn main() {
          subgroupMatrixStore<row_major>(&data, at.x, subgroup_matrix_result<f32, 8, 8>(1), at.y);
        }""")
    whole = device.zeros(128)
    kernel.dispatch(1, data=whole[:72], at=(offset, stride))
    written = [offset + row * stride + column for row in range(8) for column in range(8)] * fits
    assert np.flatnonzero(whole.numpy()).tolist() == written


def test_copies_for_pointer_arguments_are_bounded():
    structs = [f"struct S{n + 1} {{ a: S{n}, b: S{n} }}" for n in range(24)]
    source = f"""struct S0 {{ v: vec3f }} {" ".join(structs)}
        @group(0) @binding(0) var<storage, read_write> data: S24;
        @compute @workgroup_size(1) fn main() {{ data = S24(); }}"""
    with pytest.raises(shaderir.CompileError, match=r":\d+:\d+: error: .*pointer arguments"):
        shaderir.compile(source)


def test_large_variables_start_at_zero_each_time(device):
    kernel = device.kernel(f"""{OUT}
        var<private> seen: array<u32, 300>;
        @compute @workgroup_size(1) fn main() {{
          for (var i = 0u; i < 3; i++) {{
            var fresh: array<array<u32, 20>, 15>;
            out[i] = fresh[14][out[3]] + seen[280 + out[3]];
            fresh[14][out[3]] = 100;
            seen[299]++;
          }}
        }}""")
    out = np.array([9, 9, 9, 19], np.uint32)
    kernel.dispatch(1, out=out)
    assert out.tolist() == [0, 1, 2, 19]


def test_arrays_are_copied_as_values(device):
    kernel = device.kernel("""
        struct Rows { rows: array<array<u32, 2>, 2> }
        @group(0) @binding(0) var<storage, read_write> data: array<Rows, 4>;
        @group(0) @binding(1) var<uniform> given: Rows;
        @compute @workgroup_size(1) fn main() {
          let before = data[0];
          var local = data[0].rows;
          data[0] = given;
          data[1] = before;
          data[2].rows = array(local[1], local[0]);
          data[3] = data[3];
        }""")
    data = np.arange(16, dtype=np.uint32)
    kernel.dispatch(1, data=data.view(np.uint8), given=np.arange(20, 24, dtype=np.uint32).view(np.uint8))
    assert data.tolist() == [20, 21, 22, 23, 0, 1, 2, 3, 2, 3, 0, 1, 12, 13, 14, 15]


def test_large_buffers_are_copied_and_cleared_without_local_memory(device):
    source = """
        struct Big { at: u32, list: array<u32, 19999> }
        @group(0) @binding(0) var<storage> given: Big;
        @group(0) @binding(1) var<storage, read_write> copied: Big;
        @group(0) @binding(2) var<storage, read_write> cleared: Big;
        @compute @workgroup_size(1) fn main() {
          copied = given;
          cleared = Big();
          let whole = given;
          let list = whole.list;
          cleared.at = list[whole.at];
        }"""
    assert shaderir.compile(source).private_memory == 0
    given = np.arange(7, 20007, dtype=np.uint32)
    copied, cleared = np.ones((2, 20000), np.uint32)
    arrays = {"given": given, "copied": copied, "cleared": cleared}
    device.kernel(source).dispatch(1, **{name: array.view(np.uint8) for name, array in arrays.items()})
    np.testing.assert_array_equal(copied, given)
    assert cleared[0] == 15 and not cleared[1:].any()


def test_nan_does_not_get_through_a_clamp(device):
    source = """
        @group(0) @binding(0) var<storage, read_write> x: array<f32, 4>;
        @compute @workgroup_size(1) fn main() {
          x = array(saturate(x[0]), min(x[1], 3), max(4, x[2]), f32(u32(x[3])));
        }"""
    x = np.full(4, np.nan, np.float32)
    device.kernel(source).dispatch(1, x=x)
    assert x.tolist() == [0, 3, 4, 0]
