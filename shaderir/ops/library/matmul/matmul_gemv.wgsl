// For a few rows times a matrix on a GPU, where the speed is that of reading B once. In each round a
// thread takes PART_N columns at four steps, and neighbouring threads read neighbouring memory, whichever
// way B lies. The threads that share columns add up their sums in workgroup memory.
//
// Prelude: TILE_M rows and TILE_N columns to a workgroup; TILE_K (a power of two) threads along k;
// PART_N, a multiple of 4.

const QUADS = PART_N / 4u;
const ACROSS = u32(TILE_N / PART_N);
const THREADS = ACROSS * TILE_K;
const ROUND = 4u * TILE_K;
const NEXT_SLICE = select(ACROSS, 1u, B_ALONG_K);  // How far apart the threads are that share columns.

// The columns of a quad are neighbours, and so are its steps, unless B is read by single elements along them.
const COLUMNS_APART = !B_ALONG_K && B_WIDTH == 1;
const STEPS_APART = B_ALONG_K && B_WIDTH == 1;

alias Sums = array<vec4<Acc>, TILE_M * QUADS>;  // Row by row.

var<workgroup> partial: array<array<vec4<Acc>, THREADS>, TILE_M * QUADS>;

fn columns_of(tile: vec3u, across: u32, quad: u32) -> vec4u {
    let first = tile.x * TILE_N + 4 * ACROSS * quad;
    return first + select(4 * across + QUAD, across + ACROSS * QUAD, COLUMNS_APART);
}

// Four columns of B at four steps, by step.
fn block_of_b(matrix: u32, columns: vec4u, start: u32, steps: vec4u) -> array<vec4<Acc>, 4> {
    let lines = locate_lines(B, matrix, columns);
    var block: array<vec4<Acc>, 4>;
    for (var i = 0u; i < 4; i++) {
        if B_ALONG_K {
            let column = vec4<Acc>(quad_at(B, matrix, vec4(lines[i]), start, steps, 0));
            for (var step = 0u; step < 4; step++) {
                block[step][i] = column[step];
            }
        } else {
            block[i] = vec4<Acc>(quad_at(B, matrix, lines, start, vec4(steps[i]), 0));
        }
    }
    return block;
}

// At a step that is not `wanted` both factors become zero, since zero times infinity would be NaN.
fn add_terms(tile: vec3u, across: u32, start: u32, steps: vec4u, wanted: vec4<bool>, sums: ptr<function, Sums>) {
    var right: array<array<vec4<Acc>, 4>, QUADS>;
    for (var quad = 0u; quad < QUADS; quad++) {
        right[quad] = block_of_b(tile.z, columns_of(tile, across, quad), start, steps);
    }
    for (var row = 0u; row < TILE_M; row++) {
        let line = locate_lines(A, tile.z, vec4(tile.y * TILE_M + row));
        let left = select(vec4<Acc>(), vec4<Acc>(quad_at(A, tile.z, line, start, steps, 0)), wanted);
        // What was loaded last is used first, so that a compiler leaves all the loads in flight together.
        for (var to_do = 4u * QUADS; to_do > 0; to_do--) {
            let quad = (to_do - 1) / 4;
            let step = (to_do - 1) % 4;
            let factors = select(vec4<Acc>(), right[quad][step], wanted[step]);
            sums[row * QUADS + quad] = mad(vec4(left[step]), factors, sums[row * QUADS + quad]);
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    let slice = thread / NEXT_SLICE % TILE_K;
    let across = select(thread % ACROSS, thread / TILE_K, B_ALONG_K);
    let steps = select(4 * slice + QUAD, slice + TILE_K * QUAD, STEPS_APART);

    // Whole rounds need neither a clamp nor a mask.
    var sums: Sums;
    let whole = params.k / ROUND * ROUND;
    for (var start = 0u; start < whole; start += ROUND) {
        add_terms(tile, across, start, steps, vec4(true), &sums);
    }
    if whole < params.k {
        let left_over = vec4(params.k - whole);
        add_terms(tile, across, whole, min(steps, left_over - 1), steps < left_over, &sums);
    }

    // The upper half of the slices hands its sums to the lower half, until one is left.
    for (var half = TILE_K / 2u; half > 0; half /= 2) {
        if slice / half == 1 {
            for (var i = 0u; i < TILE_M * QUADS; i++) {
                partial[i][thread] = sums[i];
            }
        }
        workgroupBarrier();
        if slice < half {
            for (var i = 0u; i < TILE_M * QUADS; i++) {
                sums[i] += partial[i][thread + half * NEXT_SLICE];
            }
        }
    }
    if slice == 0 {
        for (var i = 0u; i < TILE_M * QUADS; i++) {
            for (var j = 0u; j < 4; j++) {
                store(tile.z, tile.y * TILE_M + i / QUADS, columns_of(tile, across, i % QUADS)[j], sums[i][j]);
            }
        }
    }
}
