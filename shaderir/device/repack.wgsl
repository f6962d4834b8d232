// Copies a strided view of one buffer into a strided view of another, `unit` bytes to a thread.

override unit: u32; // 4, or less where a value or its place is not a whole word.

struct Axis { size: u32, source_stride: u32, target_stride: u32, unused: u32 }
struct Walk { count: u32, rank: u32, source_offset: u32, target_offset: u32, axes: array<Axis, 32> }

@group(0) @binding(0) var<uniform> walk: Walk;
@group(0) @binding(1) var<storage> source: array<u32>;
@group(0) @binding(2) var<storage, read_write> destination: array<atomic<u32>>;

@compute @workgroup_size(64)
fn repack(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= walk.count {
        return;
    }
    var rest = id.x;
    var read_at = walk.source_offset;
    var write_at = walk.target_offset;
    for (var i = 0u; i < walk.rank; i++) {
        let axis = walk.axes[i];
        read_at += rest % axis.size * axis.source_stride;
        write_at += rest % axis.size * axis.target_stride;
        rest /= axis.size;
    }
    let word = &destination[write_at / 4];
    if unit == 4 {
        atomicStore(word, source[read_at / 4]);
    } else {
        let mask = 0xffffffffu >> (32 - 8 * unit);
        let value = (source[read_at / 4] >> (read_at % 4 * 8)) & mask;
        atomicAnd(word, ~(mask << (write_at % 4 * 8)));
        atomicOr(word, value << (write_at % 4 * 8));
    }
}
