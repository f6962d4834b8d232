// Copies matrices whose columns are contiguous to matrices whose rows are. A tile passes through
// workgroup memory, so that on a GPU both the reads and the writes coalesce.
//
// Prelude: T; TILE, the side of a tile; ROWS of threads in a workgroup; PADDING.
// Generated: `params`. Its `sizes` is (unused, matrices, rows, columns), and `source` and `out` are
// each an offset and three strides.

@group(0) @binding(0) var<storage, read> source: array<T>;
@group(0) @binding(1) var<storage, read_write> out: array<T>;

// One extra bank's worth of elements spreads a column over all memory banks.
var<workgroup> tile: array<array<T, TILE + PADDING>, TILE>;

@compute @workgroup_size(TILE, ROWS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let corner = vec4u(1, group.z, group.y * TILE, group.x * TILE);
    for (var i = 0u; i < TILE; i += ROWS) {
        let at = corner + vec4u(0, 0, thread.x, thread.y + i);
        if all(at.zw < params.sizes.zw) {
            tile[thread.y + i][thread.x] = source[dot(at, params.source)];
        }
    }
    workgroupBarrier();
    for (var i = 0u; i < TILE; i += ROWS) {
        let at = corner + vec4u(0, 0, thread.y + i, thread.x);
        if all(at.zw < params.sizes.zw) {
            out[dot(at, params.out)] = tile[thread.x][thread.y + i];
        }
    }
}
