// Copies a strided view of one buffer into a strided view of another.
//
// Prelude: Item, the type that `copy_items` moves; ITEM_BYTES; THREADS to a workgroup; STEPS to a thread.
// Offsets and strides count items.

struct Axis {
    @size(8) size: u32,
    strides: vec2u,  // In the source and in the destination.
}

struct Walk {
    threads: u32,
    rank: u32,
    offsets: vec2u,
    looped: Axis,  // Each thread takes STEPS items along this axis, so that it divides only once for them.
    axes: array<Axis, 32>,  // The others, which are spread over threads. The fastest comes first.
}

@group(0) @binding(0) var<uniform> walk: Walk;
@group(0) @binding(1) var<storage> source: array<Item>;
@group(0) @binding(2) var<storage, read_write> destination: array<Item>;
@group(0) @binding(1) var<storage> source_words: array<u32>;
@group(0) @binding(2) var<storage, read_write> destination_words: array<atomic<u32>>;

struct Share {
    start: vec2u,
    count: u32,
}

fn share_of(thread: u32) -> Share {
    if thread >= walk.threads {
        return Share();
    }
    var rest = thread;
    var start = walk.offsets;
    for (var i = 0u; i < walk.rank; i++) {
        let axis = walk.axes[i];
        let outer = rest / axis.size;
        start += (rest - outer * axis.size) * axis.strides;
        rest = outer;
    }
    let first = rest * STEPS;
    return Share(start + first * walk.looped.strides, min(STEPS, walk.looped.size - first));
}

@compute @workgroup_size(THREADS)
fn copy_items(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let share = share_of(id.y * groups.x * THREADS + id.x);
    let strides = walk.looped.strides;
    for (var i = 0u; i < share.count; i++) {
        let at = share.start + i * strides;
        destination[at.y] = source[at.x];
    }
}

// For items of one or two bytes, where the device can only store whole words. Neighbours in a word may
// belong to other threads, so each item is masked in atomically.
@compute @workgroup_size(THREADS)
fn copy_parts_of_words(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    const MASK = 0xffffffffu >> (32 - 8 * min(ITEM_BYTES, 4));
    let share = share_of(id.y * groups.x * THREADS + id.x);
    let strides = walk.looped.strides;
    for (var i = 0u; i < share.count; i++) {
        let bytes = (share.start + i * strides) * ITEM_BYTES;
        let shifts = bytes % 4 * 8;
        let item = (source_words[bytes.x / 4] >> shifts.x) & MASK;
        atomicAnd(&destination_words[bytes.y / 4], ~(MASK << shifts.y));
        atomicOr(&destination_words[bytes.y / 4], item << shifts.y);
    }
}
