"""Making kernels, what a device refuses, and grids past its limit."""

import dataclasses
import pickle

import numpy as np
import pytest

import shaderir
from shaderir.device import UnsupportedError
from tests.device.support import INCREMENT

IDS = """
struct Ids {
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) count: vec3u,
    @builtin(local_invocation_index) lane: u32,
}
struct Seen { thread: vec3u, group_index: u32, group: vec3u, lane: u32, count: vec3u, visits: u32 }
@group(0) @binding(0) var<storage, read_write> seen: array<Seen>;
@compute @workgroup_size(2, 1, 2) fn main(
    ids: Ids,
    @builtin(global_invocation_id) thread: vec3u,
    @builtin(workgroup_index) group_index: u32,
    @builtin(global_invocation_index) index: u32,
) {
    seen[index] = Seen(thread, group_index, ids.group, ids.lane, ids.count, seen[index].visits + 1);
}"""
COPY = """
@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] = x[id.x]; }"""


def with_grid_limit(kernel, most):
    limited = shaderir.device.Kernel(kernel.device, kernel.shader, kernel._recipe, None)
    limited._most = most
    return limited


def check_ids(kernel, grid):
    extent = np.multiply(grid, (2, 1, 2))
    seen = np.zeros(extent.prod(), kernel.bindings[0].dtype)
    kernel.dispatch(grid, seen=seen)
    thread = np.stack(np.unravel_index(np.arange(len(seen)), extent[::-1])[::-1], -1)
    group = thread // (2, 1, 2)
    np.testing.assert_array_equal(seen["thread"], thread)
    np.testing.assert_array_equal(seen["group"], group)
    np.testing.assert_array_equal(seen["group_index"], group @ (1, grid[0], grid[0] * grid[1]))
    np.testing.assert_array_equal(seen["lane"], thread % (2, 1, 2) @ (1, 0, 2))
    assert (seen["count"] == grid).all()
    assert (seen["visits"] == 1).all()


@pytest.mark.parametrize("grid", [(2, 2, 2), (7, 1, 1), (1, 4, 1), (7, 5, 3)])
def test_a_split_grid_has_the_ids_of_a_whole_one(either, grid):
    check_ids(with_grid_limit(either.kernel(IDS), (3, 2, 2)), grid)


def test_a_grid_past_the_real_limit(device):
    check_ids(device.kernel(IDS), (1, min(device.info.limits["maxComputeWorkGroupCount"][1], 1 << 17) + 2, 1))


def test_a_split_grid_counts_as_one_dispatch_and_prints_whole_ids(device):
    source = "enable shaderir_print; @compute @workgroup_size(1) fn main() { print(1); }"
    kernel = with_grid_limit(device.kernel(source), (2, 1, 1))
    with shaderir.capture_prints() as printed:
        with device.batch(timed=True) as batch:
            kernel.dispatch(3)
        batch.run()
    assert [line.invocation[0] for line in printed.lines] == [0, 1, 2] * 2
    assert batch.dispatch_count == len(batch.timings()) == 1


def test_grids_that_cannot_be_split(device):
    x = device.zeros(1, "u4")
    for source, grid, message in [
        (INCREMENT, (2**32 - 1, 1, 1), "would not fit in a u32"),
        (INCREMENT, (1, 2**31, 2**31), "more than 16,384 parts"),
        (shaderir.compile(INCREMENT), (1, 2**32 - 1, 1), "give device.kernel the source"),
    ]:
        with pytest.raises(UnsupportedError, match=message):
            device.kernel(source).dispatch(grid, step=1, x=x)


def test_text_modules_and_shaders_all_run(device):
    x = np.zeros(70, "u4")
    module = shaderir.parse(INCREMENT)
    for source in (INCREMENT, module, pickle.loads(pickle.dumps(shaderir.compile(module)))):
        device.kernel(source).launch(70, step=1, x=x)
        device.kernel(source).dispatch((5, 0), step=100, x=x)
    assert (x == 3).all()
    with pytest.raises(shaderir.ArgumentError, match="already compiled"):
        device.kernel(shaderir.compile(module), overrides={"a": 1})


@pytest.mark.parametrize(
    "options", [{"passes": None}, {"passes": [3]}, {"subgroup_size": "8"}, {"overrides": [1]}]
)
def test_options_of_the_wrong_type(device, options):
    with pytest.raises(shaderir.ArgumentError):
        device.kernel(INCREMENT, **options)


def test_a_shader_past_a_limit_is_refused_with_both_numbers(device):
    limits = device.info.limits
    shared, threads = limits["maxComputeSharedMemorySize"], limits["maxComputeWorkGroupInvocations"]
    depth, groups = limits["maxComputeWorkGroupSize"][2], limits["maxBoundDescriptorSets"]
    uniform, immediate = limits["maxUniformBufferRange"], limits["maxPushConstantsSize"]
    for declaration, size, needed, allowed in [
        (f"var<workgroup> v: array<vec4f, {shared // 16 + 1}>", "1", shared + 16, shared),
        ("var<private> v: f32", f"{threads // 2}, 4", 2 * threads, threads),
        ("var<private> v: f32", f"1, 1, {depth + 1}", depth + 1, depth),
        (f"@group({groups}) @binding(0) var<uniform> v: f32", "1", groups + 1, groups),
        ("@group(0) @binding(4000000) var<uniform> v: f32", "1", 4_000_000, 65535),
        *[
            (
                f"@group(0) @binding(0) var<uniform> v: array<vec4f, {uniform // 16 + 1}>",
                "1",
                uniform + 16,
                uniform,
            )
        ]
        * (uniform < 1 << 20),
        (f"struct S {{ @size({immediate + 4}) a: f32 }} var<immediate> v: S", "1", immediate + 4, immediate),
    ]:
        source = f"{declaration}; @compute @workgroup_size({size}) fn main() {{ _ = &v; }}"
        with pytest.raises(UnsupportedError, match=f" {needed:,} [^;]*, but the device allows {allowed:,} "):
            device.kernel(source)


def test_huge_private_memory_never_reaches_the_driver(device):
    source = """var<private> a: array<f32, 100000000>;
        @group(0) @binding(0) var<storage, read_write> x: array<f32>;
        @compute @workgroup_size(1) fn main() { a[u32(x[0])] = 1; x[0] = a[u32(x[1])]; }"""
    with pytest.raises(UnsupportedError, match=r"400,000,0\d\d bytes of private .* allows (65,536|524,288)"):
        device.kernel(source)


def test_a_missing_feature_is_named(device, monkeypatch):
    poor = dataclasses.replace(device.info, features=frozenset(), api_version=(1, 1), subgroup_sizes=(4, 8))
    monkeypatch.setattr(device, "info", poor)
    source = """enable f16; @group(0) @binding(0) var<storage, read_write> x: f16;
        @compute @workgroup_size(1) fn main() { x *= x; }"""
    with pytest.raises(UnsupportedError) as caught:
        device.kernel(shaderir.compile(source, target="vulkan1.3"), subgroup_size=128)
    for part in (
        "shaderFloat16",
        "Vulkan 1.3, but the device has 1.1",
        "subgroups of 128, but the device has 4, 8",
    ):
        assert part in str(caught.value)


def test_each_subgroup_size_can_be_asked_for(device):
    source = """enable subgroups; @group(0) @binding(0) var<storage, read_write> size: u32;
        @compute @workgroup_size(128) fn main(@builtin(local_invocation_index) i: u32) {
            let lanes = subgroupAdd(1u);
            if i == 0 { size = lanes; }
        }"""
    for asked in (None, *device.info.subgroup_sizes):
        size = np.zeros(1, "u4")
        device.kernel(source, subgroup_size=asked).dispatch(1, size=size)
        assert size == (asked or device.info.subgroup_size)


def test_statistics(device):
    statistics = device.kernel(INCREMENT).statistics()
    assert bool(statistics) == ("pipelineExecutableInfo" in device.info.features)
    assert statistics or not device.kernel(INCREMENT).listings()


def test_an_array_may_be_empty_if_no_thread_runs(device):
    empty = np.zeros(0, np.float32)
    for runner in device, shaderir.Interpreter():
        kernel = runner.kernel(COPY)
        for array in empty, runner.array(empty):
            kernel.launch(len(array), x=array, y=array)
            with pytest.raises(shaderir.ArgumentError, match="at least 1"):
                kernel.launch(1, x=array, y=array)
            with pytest.raises(shaderir.ArgumentError, match="no binding 'z'"):
                kernel.launch(0, x=array, z=array)
