"""An inclusive prefix sum of any length: workgroup memory, barriers, and many dispatches in one batch."""

import numpy as np

import shaderir

BLOCK = 128
SOURCE = """
override block: u32;

@group(0) @binding(0) var<storage, read_write> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> totals: array<u32>;

var<workgroup> sums: array<u32, block>;

// Sums within each block, and notes the block's total.
@compute @workgroup_size(block)
fn scan(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_index) lane: u32,
    @builtin(workgroup_id) group: vec3u,
) {
    let inside = id.x < arrayLength(&values);
    var sum = 0u;
    if inside {
        sum = values[id.x];
    }
    for (var reach = 1u; reach < block; reach *= 2) {
        sums[lane] = sum;
        workgroupBarrier();
        if lane >= reach {
            sum += sums[lane - reach];
        }
        workgroupBarrier();
    }
    if inside {
        values[id.x] = sum;
    }
    if lane == block - 1 {
        totals[group.x] = sum;
    }
}

// Adds to each block the sum of all those before it.
@compute @workgroup_size(block)
fn carry(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    if group.x > 0 && id.x < arrayLength(&values) {
        values[id.x] += totals[group.x - 1];
    }
}
"""


def prefix_sum(values):
    """In place, on a device array."""
    device = values.device
    scan, carry = (device.kernel(SOURCE, name, {"block": BLOCK}) for name in ("scan", "carry"))
    totals = device.empty(-(-len(values) // BLOCK), np.uint32)
    scan.launch(len(values), values=values, totals=totals)
    if len(totals) > 1:
        prefix_sum(totals)
        carry.launch(len(values), values=values, totals=totals)


def main():
    device = shaderir.Device()
    numbers = np.random.default_rng(0).integers(0, 100, 100_003, np.uint32)
    values = device.array(numbers)
    with device.batch() as batch:
        prefix_sum(values)
    np.testing.assert_array_equal(values.numpy(), numbers.cumsum())
    print(f"{len(numbers):,} sums in {batch.dispatch_count} dispatches match NumPy on {device.info.name}")


if __name__ == "__main__":
    main()
