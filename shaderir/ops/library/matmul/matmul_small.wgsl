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
    let b_line = locate(params.b, matrix, 0, column);
    let steps = vec2(params.a.depth, params.b.depth);
    var sums = vec4<Acc>();
    for (var k = 0u; k < params.k; k++) {
        sums = mad(vec4<Acc>(quad(A, a_lines + k * steps[A])), vec4(element(B, b_line + k * steps[B])), sums);
    }
    for (var i = 0u; i < TILE_M; i++) {
        store(matrix, first_row + i, column, sums[i]);
    }
}
