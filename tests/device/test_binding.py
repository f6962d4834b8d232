"""Arrays of every layout, on the host and on the device, against what the shader sees."""

import numpy as np
import pytest

import shaderir
from shaderir import ArgumentError
from shaderir.device import UnsupportedError
from tests.device.support import INCREMENT, SCALE

LAYOUTS = {
    "strided": lambda x, _: np.repeat(x, 2, axis=-1)[..., ::2],
    "reversed": lambda x, _: x[::-1].copy()[::-1],
    "fortran": lambda x, _: np.asfortranarray(x),
    "big-endian": lambda x, _: x.astype(">f4"),
    "unaligned": lambda x, _: np.frombuffer(bytearray(b"\0" + x.tobytes()), "f4", offset=1).reshape(x.shape),
    "mapped": lambda x, path: np.save(path, x) or np.load(path, mmap_mode="r+"),
}


@pytest.fixture(params=["host", "device"])
def put(request, either):
    return either.array if request.param == "device" else np.copy


@pytest.mark.parametrize("rows", [5, 1 << 14])  # The larger is past the size from which memory is borrowed.
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_host_layout(either, layout, rows, tmp_path):
    a = np.arange(rows * 12, dtype="f4").reshape(rows, 12)
    out = LAYOUTS[layout](np.zeros_like(a), tmp_path / "out.npy")
    either.kernel(SCALE).launch(a.size, factor=2, a=LAYOUTS[layout](a, tmp_path / "a.npy"), out=out)
    np.testing.assert_array_equal(out, 2 * a)


@pytest.mark.parametrize(("columns", "rows"), [(2, 2), (2, 3), (3, 3), (4, 3), (3, 4), (4, 4)])
def test_matrices_are_in_numpy_order(either, put, columns, rows):
    kernel = either.kernel(f"""
        @group(0) @binding(0) var<uniform> m: mat{columns}x{rows}f;
        @group(1) @binding(5) var<storage> v: array<vec{columns}f>;
        @group(3) @binding(0) var<storage, read_write> products: array<vec{rows}f>;
        @group(3) @binding(1) var<storage, read_write> transposes: array<mat{rows}x{columns}f>;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {{
            products[id.x] = m * v[id.x];
            transposes[id.x] += transpose(m);
        }}""")
    random = np.random.default_rng(0)
    m, v, t = (
        random.integers(9, size=s).astype("f4") for s in [(rows, columns), (5, columns), (5, columns, rows)]
    )
    products, transposes = put(np.zeros((5, rows), "f4")), put(t)
    kernel.dispatch(5, m=put(m), v=put(v), products=products, transposes=transposes)
    np.testing.assert_array_equal(products, v @ m.T)
    np.testing.assert_array_equal(transposes, t + m.T)


@pytest.mark.parametrize("native", [False, True])
def test_structs(either, put, native):
    kernel = either.kernel("""
        struct Inner { at: vec3f, corners: array<vec3i, 2> }
        struct Item { id: u32, inner: Inner, @size(32) turn: mat2x2f }
        @group(0) @binding(0) var<storage, read_write> items: array<Item>;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {
            let item = &items[id.x];
            item.id += arrayLength(&items);
            item.inner.at = item.inner.at.zyx;
            item.inner.corners[1].z = i32(item.turn[1][0]);
        }""")
    inner = [("corners", "i4", (2, 3)), ("at", "f4", 3)]
    mine = [("tag", "u1"), ("id", "u4"), ("inner", inner), ("turn", "f4", (2, 2))]
    items = np.zeros(3, kernel.bindings[0].dtype if native else mine)
    items["id"], items["inner"]["at"], items["turn"] = [1, 2, 3], [1, 2, 3], [[1, 2], [3, 4]]
    if not native:
        items["tag"] = 77
    expected, given = items.copy(), put(items)
    expected["id"], expected["inner"]["at"], expected["inner"]["corners"][:, 1, 2] = [4, 5, 6], [3, 2, 1], 2
    kernel.dispatch(3, items=given)
    np.testing.assert_array_equal(np.asarray(given), expected)


def test_f16_vectors(either, put):
    kernel = either.kernel("""enable f16;
        @group(0) @binding(0) var<storage, read_write> v: array<vec3h>;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) { v[id.x] = v[id.x].zyx; }""")
    host = np.arange(15, dtype="f2").reshape(5, 3)
    given = put(host)
    kernel.dispatch(3, v=given[1:4])
    host[1:4] = host[1:4, ::-1]
    np.testing.assert_array_equal(given, host)


def test_bindings_that_end_in_half_a_word(either, put):
    kernel = either.kernel("""enable f16;
        @group(0) @binding(0) var<uniform> a: f16;
        @group(0) @binding(1) var<storage> b: f16;
        @group(0) @binding(2) var<storage, read_write> sum: f16;
        @group(0) @binding(3) var<storage, read_write> odd: array<f16>;
        @compute @workgroup_size(1) fn main() { sum = a + b; odd[2] += f16(arrayLength(&odd)); }""")
    total, odd = put(np.float16([0, 7])), put(np.float16([1, 1, 1, 1]))
    kernel.dispatch(1, a=1.5, b=put(np.float16([2])), sum=total[:1], odd=odd[:3])
    assert (np.asarray(total).tolist(), np.asarray(odd).tolist()) == ([3.5, 7], [1, 1, 4, 1])


def test_a_struct_that_ends_in_a_runtime_array(either):
    kernel = either.kernel("""
        struct List { length: vec4u, items: array<u32> }
        @group(0) @binding(0) var<storage, read_write> list: List;
        @compute @workgroup_size(1) fn main() {
            list.length.y = arrayLength(&list.items);
            list.items[0] = 9;
        }""")
    length, items = np.zeros(4, "u4"), np.zeros(3, "u4")
    kernel.dispatch(1, list={"length": length, "items": items})
    assert (length.tolist(), items.tolist()) == ([0, 3, 0, 0], [9, 0, 0])


def test_any_name_is_a_keyword_and_unused_ones_are_ignored(device):
    kernel = device.kernel("""
        struct Options { offset: vec3i, gain: i32 }
        var<immediate> workgroups: Options;
        @group(0) @binding(0) var<storage, read_write> threads: vec3i;
        @group(0) @binding(1) var<uniform> arguments: i32;
        @group(0) @binding(2) var<uniform> spare: i32;
        @compute @workgroup_size(1)
        fn größe() { threads = workgroups.offset * workgroups.gain + arguments; }""")
    out = np.zeros(3, "i4")
    for run in (kernel.dispatch, kernel.launch):
        run(1, workgroups={"offset": (1, 2, 3), "gain": -2}, threads=out, arguments=10, spare="anything")
        assert out.tolist() == [8, 6, 4]


@pytest.mark.parametrize(
    "view", [lambda x: x.T, lambda x: x[1:], lambda x: x[::2, 1:4], lambda x: x[2, 1:], lambda x: x[:, 2]]
)
def test_device_views_bind_as_their_copies_would(either, view):
    a, out = np.arange(35, dtype="f4").reshape(5, 7), np.full((5, 7), -1, "f4")
    result = either.array(out)
    either.kernel(SCALE).dispatch(1, factor=3, a=view(either.array(a)), out=view(result))
    view(out)[...] = 3 * view(a)
    np.testing.assert_array_equal(result, out)


@pytest.mark.parametrize("size", [300, 1 << 18])
def test_an_input_is_not_changed_by_an_output_that_shares_its_memory(either, put, size):
    host = np.arange(size, dtype="f4")
    x = put(host)
    either.kernel(SCALE).launch(size, factor=2, a=x[:-64], out=x[64:])
    host[64:] = 2 * host[:-64]
    np.testing.assert_array_equal(x, host)


def test_an_input_may_be_changed_once_dispatch_returns(device):
    a, out = np.ones(1 << 20, "f4"), device.empty(1 << 20)
    device.kernel(SCALE).launch(a.size, factor=2, a=a, out=out)
    a[:] = 0
    assert (out.numpy() == 2).all()


def test_an_array_past_the_binding_limit_is_bound_in_slices(device):
    limit = device.info.limits["maxStorageBufferRange"]
    kernel = device.kernel(INCREMENT)
    with pytest.raises(
        UnsupportedError, match=f"'x' is given {limit // 4 * 4 + 4:,} bytes, .* at most {limit:,}"
    ):
        kernel.dispatch(1, step=1, x=np.empty(limit // 4 + 1, "u4"))
    large = device.empty((1 << 25) + 64, np.uint32)
    large[-3:] = 1
    kernel.dispatch(1, step=4, x=large[-2:])
    assert large[-3:].numpy().tolist() == [1, 5, 5]


def test_mistakes_are_named_before_anything_runs(device, staged_device):
    class Unreadable:
        def __array__(self, *_, **__):
            raise TypeError("it is on a GPU")

    kernel = device.kernel("""
        var<immediate> value: f32;
        @group(0) @binding(0) var<storage, read_write> left: array<f32, 4>;
        @group(0) @binding(1) var<storage, read_write> right: array<f32>;
        @compute @workgroup_size(1) fn main() { left[0] = value; right[0] = value; }""")
    left, host = device.zeros(4), np.zeros(4, "f4")
    with shaderir.Device() as closed:
        gone = closed.zeros(4)
    submitted = device._queue.submitted
    for change, message in [
        ({"right": left[2:]}, "'left' and 'right' are both read_write"),
        ({"left": host, "right": host}, "'left' and 'right' are both read_write"),
        ({"right": staged_device.empty(4)}, "'right' is an array of another device"),
        ({"right": gone}, "'right' is an array of a closed device"),
        ({"right": device.empty(4, "f8")}, "'right' is array<f32> and needs float32.* before it goes to"),
        ({"right": device.empty(1).broadcast_to(4)}, "'right' is read_write, but the array is broadcast"),
        ({"right": np.ndarray(4, "f4", host.copy(), strides=0)}, "'right' is .* the array is broadcast"),
        ({"right": Unreadable()}, "cannot make an array of 'right': it is on a GPU"),
        ({"left": left[:3]}, "'left' is array<f32, 4> and needs at least 4"),
        ({"value": left}, "'value' is an immediate"),
        ({"value": b"1"}, "'value' is f32 and needs at least 4 bytes"),
        ({"lfet": left}, "no binding 'lfet'"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            kernel.dispatch(1, **{"value": 1, "left": left, "right": host} | change)
    assert device._queue.submitted == submitted


@pytest.mark.parametrize("rows", [2, 1 << 16])
@pytest.mark.parametrize("way", ["array", "borrow"])
def test_big_endian_vector_fields_on_the_device(device, way, rows):
    kernel = device.kernel("""
        struct Point { place: vec2f }
        @group(0) @binding(0) var<storage, read_write> points: array<Point>;
        @compute @workgroup_size(1) fn main() { points[1].place += 1; }""")
    host = np.zeros(rows, [("place", ">f4", 2)])
    host["place"] = 3, 5
    points = getattr(device, way)(host)
    kernel.dispatch(1, points=points)
    assert points[:2].numpy()["place"].tolist() == [[3, 5], [4, 6]]


@pytest.mark.parametrize("second", [np.s_[:, 1], np.s_[0, 4:]])
def test_outputs_may_interleave_but_not_share(put, either, second):
    kernel = either.kernel("""
        @group(0) @binding(0) var<storage, read_write> a: array<u32>;
        @group(0) @binding(1) var<storage, read_write> b: array<u32>;
        @compute @workgroup_size(4)
        fn main(@builtin(local_invocation_index) i: u32) { a[i] += 1; b[i] += 2; }""")
    expected = np.arange(32, dtype="u4").reshape(4, 8)
    x = put(expected)
    kernel.dispatch(1, a=x[:, 0], b=x[second])
    expected[:, 0] += 1
    expected[second] += 2
    np.testing.assert_array_equal(x, expected)
    with pytest.raises(ArgumentError, match="share memory"):
        kernel.dispatch(1, a=x[second], b=x[0, 1:5])
