"""Kernels that reach their buffers through device addresses."""

import numpy as np
import pytest

import shaderir
from shaderir.vk_runtime.commands import barriers_before

PASSES = "optimize", "storage-to-addresses"
COLUMN_SUMS = """
struct Params { rows: u32, pitch: u32, scale: f32 }
var<immediate> params: Params;
@group(0) @binding(0) var<storage> x: array<f32>;
@group(1) @binding(3) var<storage, read_write> out: array<vec2f>;

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3u) {
    var sum = vec2f();
    for (var row = 0u; row < params.rows; row++) {
        let at = row * params.pitch + 2 * id.x;
        sum += vec2(x[at], x[at + 1]);
    }
    out[id.x] = sum * params.scale;
}"""
MIXED = """enable f16;
struct Item { small: f16, place: vec3f }
@group(0) @binding(0) var<storage> items: array<Item>;
@group(0) @binding(1) var<storage, read_write> count: atomic<u32>;
@group(0) @binding(2) var<uniform> bias: f32;
@group(0) @binding(3) var<storage, read_write> out: array<f32>;

@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) i: u32) {
    out[i] = items[i].place[i % 3] + f32(items[3 - i].small) + bias;
    atomicAdd(&count, 1);
}"""


@pytest.fixture
def addressed(device):
    if not {"bufferDeviceAddress", "shaderInt64"} <= device.info.features:
        pytest.skip("the device has no addresses")
    return lambda source: device.kernel(source, passes=PASSES, bounds_checks=False)


def sizes(rows, pitch):
    return {"rows": rows, "pitch": pitch, "scale": 2}


def test_a_shader_object_is_built_from_saved_code_if_it_can_be(device, addressed, validation_log):
    if "shaderObject" not in device.info.features:
        pytest.skip("the driver saves pipelines")
    kernel = addressed(COLUMN_SUMS)
    saved = kernel._build().compiled
    assert kernel._build(compiled=saved).compiled is saved
    for given in saved, bytes(len(saved)):
        twin, out = kernel.named("twin"), np.zeros((1, 2), "f4")
        twin._pipeline = kernel._build(compiled=given)
        assert twin._pipeline.compiled.strip(b"\0")
        twin.dispatch(1, params=sizes(3, 2), x=np.arange(6, dtype="f4"), out=out)
        assert out.tolist() == [[12, 18]]
    assert all("INCOMPATIBLE_SHADER_BINARY" in record.getMessage() for record in validation_log.buffer)
    validation_log.flush()


def test_views_and_immediates_arrive(device, addressed):
    x, out = np.arange(512, dtype="f4").reshape(8, 64), device.zeros((64, 2))
    addressed(COLUMN_SUMS).dispatch(32, params=sizes(7, 64), x=device.array(x)[1:], out=out[32:])
    np.testing.assert_array_equal(out.numpy().ravel(), [*[0] * 64, *2 * x[1:].sum(0)])


def test_addresses_beside_bindings(addressed):
    kernel = addressed(MIXED)
    assert kernel.shader.addressed == ((0, 0), (0, 3))
    items = np.zeros(4, kernel.bindings[0].dtype)
    items["small"], items["place"] = [100, 200, 300, 400], np.arange(12).reshape(4, 3)
    count, out = np.zeros(1, "u4"), np.zeros(4, "f4")
    kernel.dispatch(1, items=items, count=count, bias=0.5, out=out)
    assert (count[0], out.tolist()) == (4, [400.5, 304.5, 208.5, 109.5])


def test_a_load_after_the_last_iteration_stays_in_range(addressed):
    """lavapipe runs the loop's body once more with no lane active. That row would lie 2 GiB away."""
    out = np.zeros((1, 2), "f4")
    addressed(COLUMN_SUMS).dispatch(1, params=sizes(1, 2**29), x=np.array([3, 4], "f4"), out=out)
    assert out.tolist() == [[6, 8]]


def test_a_stray_store_stays_in_its_buffer(device, addressed):
    whole = device.zeros((64, 2))
    addressed(COLUMN_SUMS).dispatch(64, params=sizes(1, 0), x=np.ones(128, "f4"), out=whole[:5])
    assert whole.numpy()[:, 0].tolist() == [2] * 5 + [0] * 59


def test_barriers_come_from_the_buffers(device, addressed):
    kernel = addressed(COLUMN_SUMS)
    x, first, second, third = device.array(np.ones(2, "f4")), *(device.zeros((1, 2)) for _ in range(3))
    with device.batch() as batch:
        for source, out in (x, first), (x, second), (first, third):
            kernel.dispatch(1, params=sizes(1, 0), x=source, out=out)
    assert list(barriers_before(batch._commands)) == [True, False, True]
    assert third.numpy().tolist() == [[4, 4]]


def test_a_buffer_may_pass_the_binding_limit(device, addressed):
    length = device.info.limits["maxStorageBufferRange"] // 4 + 2
    if length > 2**26:
        pytest.skip("it would take too much memory")
    x, out = device.empty(length), np.zeros((1, 2), "f4")
    x[:2], x[-2:] = 1, 10
    addressed(COLUMN_SUMS).dispatch(1, params=sizes(2, length - 2), x=x, out=out)
    assert out.tolist() == [[22, 22]]


def test_wgsl_and_the_interpreter_refuse_addresses():
    module = shaderir.parse(COLUMN_SUMS)
    shaderir.transforms.run(module, PASSES)
    with pytest.raises(shaderir.CompileError, match="WGSL cannot express"):
        shaderir.to_wgsl(module)
    with pytest.raises(shaderir.CompileError, match="device addresses"):
        shaderir.Interpreter().kernel(COLUMN_SUMS, passes=PASSES)
