"""A histogram with atomics: each workgroup counts in its own memory, and then adds to the whole."""

import numpy as np

import shaderir

BINS = 64
SOURCE = """
override bins: u32;

struct Range { low: f32, high: f32 }

var<immediate> range: Range;
@group(0) @binding(0) var<storage> samples: array<f32>;
@group(0) @binding(1) var<storage, read_write> counts: array<atomic<u32>>;

var<workgroup> own_counts: array<atomic<u32>, bins>;

@compute @workgroup_size(bins)
fn count(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    if id.x < arrayLength(&samples) {
        let place = (samples[id.x] - range.low) / (range.high - range.low);
        if place >= 0 && place < 1 {
            atomicAdd(&own_counts[u32(place * f32(bins))], 1);
        }
    }
    workgroupBarrier();
    atomicAdd(&counts[lane], atomicLoad(&own_counts[lane]));
}
"""


def make_samples(count):
    """None is near a bin's edge, where f32 rounding could put it on the other side than NumPy does."""
    noise = np.random.default_rng(0).normal(0, 1.5, count)
    return ((np.floor(noise * 256) + 0.5) / 256).astype(np.float32)


def main():
    device = shaderir.Device()
    samples, counts = make_samples(200_000), np.zeros(BINS, np.uint32)
    kernel = device.kernel(SOURCE, overrides={"bins": BINS})
    kernel.launch(len(samples), range={"low": -4, "high": 4}, samples=samples, counts=counts)
    np.testing.assert_array_equal(counts, np.histogram(samples, BINS, (-4, 4))[0])
    print(f"{BINS} bins of {len(samples):,} samples match NumPy on {device.info.name}")


if __name__ == "__main__":
    main()
