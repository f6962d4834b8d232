// Copies new entries into a cache, so that they end at a position which is known only as the kernel runs.
//
// Prelude: THREADS and T. Generated: `params`, whose strides go along the entries' four axes.

@group(0) @binding(0) var<storage> entries: array<T>;
@group(0) @binding(1) var<storage> length: i32;
@group(0) @binding(2) var<storage, read_write> cache: array<T>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let shape = params.shape;
    let rows = id.x / shape.w;
    let at = vec4(rows / shape.z / shape.y, rows / shape.z % shape.y, rows % shape.z, id.x % shape.w);
    if at.x < shape.x {
        let start = params.cache_offset + (u32(length) - params.count) * params.position_stride;
        cache[start + dot(params.cache, at)] = entries[params.entries_offset + dot(params.entries, at)];
    }
}
