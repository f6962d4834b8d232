// For small matrices, however many. A thread makes TILE_M results of one column, and threads run on
// from one matrix into the next, so none is idle. Neighbours read and write neighbouring columns.
//
// Prelude: TILE_M (1 to 4), THREADS.

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let strips = (params.m + TILE_M - 1) / TILE_M;
    let column = id.x % params.n;
    let first_row = id.x / params.n % strips * TILE_M;
    let matrix = id.x / params.n / strips;
    if matrix >= params.matrices {
        return;
    }
    let a_lines = locate_lines(A, matrix, first_row + min(QUAD, vec4(TILE_M - 1)));
    let b_line = locate_lines(B, matrix, vec4(column)).x;
    var sums = vec4<Acc>();
    for (var k = 0u; k < params.k; k++) {
        let left = quad(A, a_lines + along(A, matrix, vec4(k)));
        let right = element(B, b_line + along(B, matrix, vec4(k)).x);
        sums = mad(vec4<Acc>(left), vec4(right), sums);
    }
    for (var i = 0u; i < TILE_M; i++) {
        store(matrix, first_row + i, column, sums[i]);
    }
}
