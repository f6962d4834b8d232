// For tensor cores, with matmul_slices.wgsl. Each subgroup keeps PART_M × PART_N of a tile's sums in
// subgroup matrices.
//
// Prelude: those sizes; UNIT_M, UNIT_N and UNIT_K, a shape that the device reports; SUBGROUP, the
// subgroup size; CELL, the factors in 16 bytes; DIRECT, if the sums are the results as they are.
// Generated: `cell_of`, which gives the bits of a cell; `store_directly`.

alias Left = subgroup_matrix_left<T, UNIT_K, UNIT_M>;
alias Right = subgroup_matrix_right<T, UNIT_N, UNIT_K>;
alias Result = subgroup_matrix_result<Acc, UNIT_N, UNIT_M>;
alias Sums = array<array<Result, PART_N / UNIT_N>, PART_M / UNIT_M>;

const ACROSS = TILE_N / PART_N;
const SUBGROUPS = TILE_M / PART_M * ACROSS;
const THREADS = SUBGROUPS * SUBGROUP;

// A spare cell after each run spreads a matrix's rows over the memory banks.
const PITCH = CELLS + 1;
const BUFFER = RUNS[A] * PITCH[A] + RUNS[B] * PITCH[B];

// A strip is UNIT_M rows of a subgroup's sums. At the end the strips take the place of the slices.
const STRIP_CELLS = PART_N / 4;
const STRIP_PITCH = STRIP_CELLS + 1;
const STRIP = UNIT_M * STRIP_PITCH;

var<workgroup> slices: array<vec4u, 2 * max(BUFFER, SUBGROUPS * STRIP)>;

fn cell_index(operand: u32, at: vec2u) -> u32 {
    return operand * RUNS[A] * PITCH[A] + at.x * PITCH[operand] + at.y;
}

// Eight threads write at once. Where that is several runs, they take runs whose banks do not overlap.
fn spread(operand: u32, thread: u32) -> u32 {
    let cells = min(CELLS[operand], 8);
    if !IS_WIDE[operand] | (cells == 8) | (THREADS % (8 * cells) != 0) {
        return thread;
    }
    let run = thread / cells;
    let together = 8 / cells;
    return (run / 8 * 8 + run % together * cells + run % 8 / together) * cells + thread % cells;
}

// Where the matrix starts that has its corner at the line `own + offset`.
fn matrix_index(operand: u32, own: u32, offset: u32, step: u32) -> u32 {
    if BY_LINE[operand] {
        return own * PITCH[operand] + cell_index(operand, vec2(offset, step / CELL));
    }
    return own / CELL + cell_index(operand, vec2(step, offset / CELL));
}

fn load_left(index: u32) -> Left {
    if BY_LINE[A] {
        return subgroupMatrixLoad<Left, row_major>(&slices, index, PITCH[A]);
    }
    return subgroupMatrixLoad<Left, col_major>(&slices, index, PITCH[A]);
}

fn load_right(index: u32) -> Right {
    if BY_LINE[B] {
        return subgroupMatrixLoad<Right, col_major>(&slices, index, PITCH[B]);
    }
    return subgroupMatrixLoad<Right, row_major>(&slices, index, PITCH[B]);
}

fn multiply(buffer: u32, part: vec2u, sums: ptr<function, Sums>) {
    for (var step = 0u; step < TILE_K; step += UNIT_K) {
        var right: array<Right, PART_N / UNIT_N>;
        for (var j = 0u; j < PART_N / UNIT_N; j++) {
            right[j] = load_right(buffer + matrix_index(B, part[B], j * UNIT_N, step));
        }
        for (var i = 0u; i < PART_M / UNIT_M; i++) {
            let left = load_left(buffer + matrix_index(A, part[A], i * UNIT_M, step));
            for (var j = 0u; j < PART_N / UNIT_N; j++) {
                sums[i][j] = subgroupMatrixMultiplyAccumulate(left, right[j], sums[i][j]);
            }
        }
    }
}

fn store_strip(matrix: u32, corner: vec2u, strip: u32, lane: u32, guarded: bool) {
    for (var first = 0u; first < UNIT_M * STRIP_CELLS; first += SUBGROUP) {
        let at = vec2((first + lane) / STRIP_CELLS, (first + lane) % STRIP_CELLS);
        if (UNIT_M * STRIP_CELLS % SUBGROUP == 0) | (at.x < UNIT_M) {
            let sums = bitcast<vec4<Acc>>(slices[strip + at.x * STRIP_PITCH + at.y]);
            store_quad(matrix, corner + at * vec2(1, 4), sums, guarded);
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) tile: vec3u,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let part = vec2(subgroup / ACROSS * PART_M, subgroup % ACROSS * PART_N);
    let corner = tile.yx * LINES + part;
    var sums: Sums;
    multiply_tile(subgroup * SUBGROUP + lane, tile, part, &sums);

    if DIRECT & is_interior(tile) {
        for (var i = 0u; i < PART_M / UNIT_M; i++) {
            for (var j = 0u; j < PART_N / UNIT_N; j++) {
                store_directly(locate(params.c, tile.z, corner[A] + i * UNIT_M, corner[B] + j * UNIT_N), sums[i][j]);
            }
        }
        return;
    }

    // WGSL cannot convert a subgroup matrix or reach its elements, so other results go out through
    // workgroup memory. The strips use two places in turn, so that each takes one barrier.
    workgroupBarrier();
    for (var i = 0u; i < PART_M / UNIT_M; i++) {
        let strip = (i % 2 * SUBGROUPS + subgroup) * STRIP;
        for (var j = 0u; j < PART_N / UNIT_N; j++) {
            subgroupMatrixStore<row_major>(&slices, strip + j * UNIT_N / 4, sums[i][j], STRIP_PITCH);
        }
        workgroupBarrier();
        if !DIRECT & is_interior(tile) {
            store_strip(tile.z, corner + vec2(i * UNIT_M, 0), strip, lane, false);
        } else {
            store_strip(tile.z, corner + vec2(i * UNIT_M, 0), strip, lane, true);
        }
    }
}
