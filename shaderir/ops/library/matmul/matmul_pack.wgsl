// Copies B into panels of TILE_N columns, each a run of memory that matmul_cpu.wgsl reads in order.
// A workgroup copies TILE_K rows of a panel. Columns past the edge repeat the last one.

@compute @workgroup_size(TILE_N)
fn main(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) column: u32) {
    let source = locate(params.b, tile.z, 0, min(tile.x * TILE_N + column, params.n - 1));
    let panel = locate(params.c, tile.z, 0, tile.x * TILE_N) + column;
    for (var step = 0u; step < TILE_K; step++) {
        let k = min(tile.y * TILE_K + step, params.k - 1);
        c[panel + k * TILE_N] = b[source + k * params.b.depth];
    }
}
