"""What the runtime adds to the driver's own time, and how a cache hit compares with Dawn's compiler.

Each figure is the median of samples that are interleaved with those of its baseline.
"""

import itertools
import os
import statistics
import tempfile
import time

import numpy as np

import shaderir
from shaderir.vk_runtime.api import ffi, struct, vk

ADD = """
var<immediate> bias: f32;
@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> out: array<f32>;
@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {
    out[id.x] = a[id.x] + b[id.x] + BIAS;
}"""


def medians(cases, rounds, repeats):
    samples = {name: [] for name in cases}
    for _ in range(rounds):
        for name, case in cases.items():
            for _ in range(repeats):
                start = time.perf_counter()
                case()
                samples[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in samples.items()}


def report(times):
    baseline = next(iter(times.values()))
    for name, seconds in times.items():
        print(f"  {name:52} {seconds * 1e6:8.1f} µs {seconds / baseline:6.2f}×")


def bare_submission(batch):
    """Submits the batch's command buffer with prebuilt structs, and waits on a fence."""
    queue = batch.device._queue
    fence = ffi.new("VkFence*", queue.create("Fence"))
    commands = ffi.new("VkCommandBuffer*", batch._recording.handle)
    info = struct("VkSubmitInfo", commandBufferCount=1, pCommandBuffers=commands)

    def submit_and_wait():
        vk.vkQueueSubmit(queue.handle, 1, info, fence[0])
        vk.vkWaitForFences(queue.device, 1, fence, True, 2**64 - 1)
        vk.vkResetFences(queue.device, 1, fence)

    return submit_and_wait


def dispatches(device):
    kernel, biased = (device.kernel(ADD.replace("BIAS", bias)) for bias in ("0", "bias"))
    host = {name: np.ones(8, np.float32) for name in ("a", "b", "out")}
    arrays = {name: device.array(array) for name, array in host.items()}
    with device.batch() as batch:
        kernel.dispatch(1, **arrays)
    batch.wait()
    fresh = itertools.count()
    return {
        "vkQueueSubmit and vkWaitForFences": bare_submission(batch),
        "replay a batch and wait": lambda: (batch.run(), batch.wait()),
        "dispatch on three device arrays and wait": lambda: (kernel.dispatch(1, **arrays), device.wait()),
        "the same, with a new immediate each time": lambda: (
            biased.dispatch(1, bias=next(fresh), **arrays),
            device.wait(),
        ),
        "dispatch with NumPy in and out": lambda: kernel.dispatch(1, **host),
    }


def long_shader(lines=200):
    steps = "".join(
        f"fn step{i}(v: vec4f) -> vec4f {{\n  let w = v * {i}.5 + sin(v.yzwx);\n  return max(w, v);\n}}\n"
        for i in range(lines // 5)
    )
    calls = "".join(f"  v = step{i}(v);\n" for i in range(lines // 5))
    head = "@group(0) @binding(0) var<storage, read_write> x: vec4f;\n"
    return f"{head}{steps}@compute @workgroup_size(1) fn main() {{\n  var v = x;\n{calls}  x = v;\n}}\n"


def cache_hits(device, rounds):
    import wgpudawn

    dawn = wgpudawn.gpu.request_adapter_sync().request_device_sync()
    sources = [f"{long_shader()}// {number}" for number in range(rounds)]  # Dawn would remember one.
    with shaderir.Device() as earlier:
        for source in sources:
            earlier.kernel(source)
    for_dawn, for_us = iter(sources), iter(sources)
    return {
        "Dawn's create_shader_module, 200 lines": lambda: dawn.create_shader_module(code=next(for_dawn)),
        "device.kernel, from the disk cache": lambda: device.kernel(next(for_us)),
        "device.kernel, from memory": lambda: device.kernel(sources[0]),
    }


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SHADERIR_CACHE_DIR"] = folder
        with shaderir.Device() as device:
            print(device.info.summary)
            report(medians(dispatches(device), rounds=30, repeats=100))
            print()
            report(medians(cache_hits(device, 21), rounds=21, repeats=1))


if __name__ == "__main__":
    main()
