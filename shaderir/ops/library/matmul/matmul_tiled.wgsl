// For GPUs, with matmul_slices.wgsl. Each thread keeps PART_M × PART_N of a tile's sums in registers.
//
// Prelude: those two sizes, which are multiples of 4.

const DOWN = TILE_M / PART_M;
const ACROSS = TILE_N / PART_N;
const THREADS = DOWN * ACROSS;
const CELL = 4u;
const AT_ONCE = PART_M / 4u;  // The cells of A that are read together.

// Threads read lines that are four apart, and write neighbouring steps. So that each meets a bank of
// its own, a spare cell follows every fourth line, or every step.
const PADDED_EVERY = select(vec2u(1), vec2u(4), BY_LINE);
const SLICE = RUNS * CELLS + RUNS / PADDED_EVERY;
const BUFFER = SLICE[A] + SLICE[B];

var<workgroup> slices: array<vec4<Acc>, 2 * BUFFER>;

alias Sums = array<array<vec4<Acc>, PART_N / 4>, PART_M>;

fn cell_index(operand: u32, at: vec2u) -> u32 {
    return operand * SLICE[A] + at.x * CELLS[operand] + at.x / PADDED_EVERY[operand] + at.y;
}

fn cell_of(quads: Quads) -> vec4<Acc> {
    return vec4<Acc>(quads[0]);
}

// Where neighbours would write neighbouring lines, they take lines that are four apart.
fn spread(operand: u32, thread: u32) -> u32 {
    if BY_LINE[operand] & !IS_WIDE[operand] {
        return thread / 32 * 32 + thread % 8 * 4 + thread / 8 % 4;
    }
    return thread;
}

// Cell `i` of the four that hold four lines at four steps. The lines are the quad `own + offset`.
fn read(operand: u32, buffer: u32, own: u32, offset: u32, step: u32, i: u32) -> vec4<Acc> {
    if BY_LINE[operand] {
        return slices[buffer + own * (4 * CELLS[operand] + 1) + cell_index(operand, vec2(4 * offset + i, step / 4))];
    }
    return slices[buffer + own + cell_index(operand, vec2(step + i, offset))];
}

fn multiply(buffer: u32, at: vec2u, sums: ptr<function, Sums>) {
    for (var step = 0u; step < TILE_K; step += 4) {
        var right: array<array<vec4<Acc>, PART_N / 4>, 4>;  // By step.
        for (var i = 0u; i < 4; i++) {
            for (var j = 0u; j < PART_N / 4; j++) {
                let cell = read(B, buffer, at[B], j * ACROSS, step, i);
                for (var e = 0u; e < 4; e++) {
                    right[select(i, e, BY_LINE[B])][j][select(e, i, BY_LINE[B])] = cell[e];
                }
            }
        }
        for (var first = 0u; first < PART_M; first += AT_ONCE) {
            var left: array<vec4<Acc>, AT_ONCE>;
            for (var i = first; i < first + AT_ONCE; i++) {
                left[i - first] = read(A, buffer, at[A], i / 4 * DOWN, step, i % 4);
            }
            // What was read last is used first, so that one wait covers all of these reads.
            for (var used = 4 * AT_ONCE; used > 0; used--) {
                let i = first + (used - 1) / 4;
                let e = (used - 1) % 4;
                let row = select(i / 4 * 4 + e, i, BY_LINE[A]);
                for (var j = 0u; j < PART_N / 4; j++) {
                    let factor = right[select(i % 4, e, BY_LINE[A])][j];
                    sums[row][j] = mad(vec4(left[i - first][e]), factor, sums[row][j]);
                }
            }
        }
    }
}

fn store_part(tile: vec3u, at: vec2u, sums: ptr<function, Sums>, guarded: bool) {
    let corner = tile.yx * LINES + 4 * at;
    for (var i = 0u; i < PART_M; i++) {
        for (var j = 0u; j < PART_N / 4; j++) {
            store_quad(tile.z, corner + vec2(i / 4 * 4 * DOWN + i % 4, 4 * j * ACROSS), sums[i][j], guarded);
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    // Every 32 threads form a 4 × 8 block, which reads the fewest distinct cells.
    let block = thread / 32;
    let at = vec2(block / (ACROSS / 8) * 4 + thread / 8 % 4, block % (ACROSS / 8) * 8 + thread % 8);
    var sums: Sums;
    multiply_tile(thread, tile, at, &sums);
    if is_interior(tile) {
        store_part(tile, at, &sums, false);
    } else {
        store_part(tile, at, &sums, true);
    }
}
