// For a few rows times a matrix, where the speed is that of reading B once. Neighbouring threads
// read neighbouring quads of B, whichever way it lies, and their sums meet in workgroup memory.
//
// Prelude: TILE_M rows; TILE_N threads across the columns and TILE_K (a power of two) along k;
// B_ALONG_K where a quad is four steps of one column, and not one step of four columns.

const UNROLL = 4u;  // The loads that each thread keeps in flight.
const THREADS = TILE_N * TILE_K;
const K_IN_QUAD = QUAD * u32(B_ALONG_K);
const STEPS = select(1u, 4u, B_ALONG_K);
const COLUMNS = 4 / STEPS;
const NEXT_SLICE = select(TILE_N, 1u, B_ALONG_K);

var<workgroup> partial: array<array<vec4<Acc>, THREADS>, TILE_M>;

// Past the end of k both factors are zero, for zero times infinity would be NaN.
fn masked(operand: u32, matrix: u32, lines: vec4u, k: u32) -> vec4<Acc> {
    let ks = k + K_IN_QUAD;
    let loaded = quad(operand, lines + along(operand, matrix, min(ks, vec4(params.k - 1))));
    return select(vec4<Acc>(), vec4<Acc>(loaded), ks < vec4(params.k));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    let slice = thread / NEXT_SLICE % TILE_K;
    let column = (tile.x * TILE_N + select(thread % TILE_N, thread / TILE_K, B_ALONG_K)) * COLUMNS;
    let b_lines = locate_lines(B, tile.z, column + QUAD - K_IN_QUAD);

    var sums: array<vec4<Acc>, TILE_M>;
    for (var first = 0u; first < params.k; first += UNROLL * TILE_K * STEPS) {
        var right: array<vec4<Acc>, UNROLL>;
        for (var u = 0u; u < UNROLL; u++) {
            right[u] = masked(B, tile.z, b_lines, first + (u * TILE_K + slice) * STEPS);
        }
        for (var i = 0u; i < TILE_M; i++) {
            let a_lines = locate_lines(A, tile.z, vec4(tile.y * TILE_M + i));
            for (var u = 0u; u < UNROLL; u++) {
                let left = masked(A, tile.z, a_lines, first + (u * TILE_K + slice) * STEPS);
                sums[i] = mad(left, right[u], sums[i]);
            }
        }
    }

    // The upper half of the slices hands its sums to the lower half, until one is left.
    for (var half = TILE_K / 2u; half > 0; half /= 2) {
        if slice / half == 1 {
            for (var i = 0u; i < TILE_M; i++) {
                partial[i][thread] = sums[i];
            }
        }
        workgroupBarrier();
        if slice < half {
            for (var i = 0u; i < TILE_M; i++) {
                sums[i] += partial[i][thread + half * NEXT_SLICE];
            }
        }
    }
    if slice == 0 {
        for (var i = 0u; i < TILE_M; i++) {
            let sum = sums[i];
            for (var j = 0u; j < COLUMNS; j++) {
                let value = select(sum[j], (sum.x + sum.y) + (sum.z + sum.w), B_ALONG_K);
                store(tile.z, tile.y * TILE_M + i, column + j, value);
            }
        }
    }
}
