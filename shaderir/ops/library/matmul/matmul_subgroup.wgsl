// For f16 on tensor cores, summing in f32. A workgroup makes a TILE_M × TILE_N tile, TILE_K steps at a
// time, and each subgroup keeps PART_M × PART_N of it in subgroup matrices. The next slices of A and B
// are fetched into registers while those in workgroup memory are multiplied.
//
// Prelude: those sizes; UNIT_M, UNIT_N and UNIT_K, a shape that the device reports; SUBGROUP, the
// subgroup size; A_ALONG_K and B_ALONG_K where k is the operand's nearest axis in memory.

alias Left = subgroup_matrix_left<T, UNIT_K, UNIT_M>;
alias Right = subgroup_matrix_right<T, UNIT_N, UNIT_K>;
alias Result = subgroup_matrix_result<Acc, UNIT_N, UNIT_M>;

const ACROSS = TILE_N / PART_N;
const SUBGROUPS = TILE_M / PART_M * ACROSS;
const THREADS = SUBGROUPS * SUBGROUP;
const UNIT = UNIT_M * UNIT_N;
const ALONG_K = vec2(A_ALONG_K, B_ALONG_K);

// A slice lies as its operand does, in runs of quads. Two more a run keep 16-byte alignment and
// spread the runs over the memory banks.
const LINES = vec2u(TILE_M, TILE_N);
const RUNS = select(vec2u(TILE_K), LINES, ALONG_K);
const QUADS = select(LINES, vec2u(TILE_K), ALONG_K) / 4;
const PITCH = QUADS + 2;
const START = vec2u(0, RUNS[A] * PITCH[A]);
const A_LOADS = TILE_M * TILE_K / 4 / THREADS;
const LOADS = A_LOADS + TILE_N * TILE_K / 4 / THREADS;

var<workgroup> slices: array<vec4<T>, START[B] + RUNS[B] * PITCH[B]>;
var<workgroup> finished: array<Acc, SUBGROUPS * UNIT>;

// The four elements that a thread copies in one of its loads, and where they go.
struct Place {
    operand: u32,
    lines: vec4u,
    steps: vec4u,
    index: u32,
}

fn place(thread: u32, load: u32) -> Place {
    let operand = u32(load >= A_LOADS);
    let quads = QUADS[operand];
    let run = vec4(thread / quads + (load - operand * A_LOADS) * (THREADS / quads));
    let in_run = thread % quads * 4 + QUAD;
    let index = START[operand] + run.x * PITCH[operand] + thread % quads;
    return Place(operand, select(in_run, run, ALONG_K[operand]), select(run, in_run, ALONG_K[operand]), index);
}

fn fetch(thread: u32, matrix: u32, lines: array<vec4u, LOADS>, k: u32) -> array<vec4<T>, LOADS> {
    var fetched: array<vec4<T>, LOADS>;
    for (var load = 0u; load < LOADS; load++) {
        let at = place(thread, load);
        let ks = min(k + at.steps, vec4(params.k - 1));
        fetched[load] = quad(at.operand, lines[load] + along(at.operand, matrix, ks));
    }
    return fetched;
}

fn load_left(row: u32, step: u32) -> Left {
    if A_ALONG_K {
        return subgroupMatrixLoad<Left, row_major>(&slices, row * PITCH[A] + step / 4, PITCH[A]);
    }
    return subgroupMatrixLoad<Left, col_major>(&slices, step * PITCH[A] + row / 4, PITCH[A]);
}

fn load_right(column: u32, step: u32) -> Right {
    if B_ALONG_K {
        return subgroupMatrixLoad<Right, col_major>(&slices, START[B] + column * PITCH[B] + step / 4, PITCH[B]);
    }
    return subgroupMatrixLoad<Right, row_major>(&slices, START[B] + step * PITCH[B] + column / 4, PITCH[B]);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) tile: vec3u,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let thread = subgroup * SUBGROUP + lane;
    let origin = tile.yx * LINES;
    let part = vec2(subgroup / ACROSS * PART_M, subgroup % ACROSS * PART_N);
    var lines: array<vec4u, LOADS>;
    for (var load = 0u; load < LOADS; load++) {
        let at = place(thread, load);
        lines[load] = locate_lines(at.operand, tile.z, origin[at.operand] + at.lines);
    }

    var sums: array<array<Result, PART_N / UNIT_N>, PART_M / UNIT_M>;
    var fetched = fetch(thread, tile.z, lines, 0);
    for (var k = 0u; k < params.k; k += TILE_K) {
        for (var load = 0u; load < LOADS; load++) {
            let at = place(thread, load);
            slices[at.index] = select(vec4<T>(), fetched[load], k + at.steps < vec4(params.k));
        }
        workgroupBarrier();
        fetched = fetch(thread, tile.z, lines, k + TILE_K);
        for (var step = 0u; step < TILE_K; step += UNIT_K) {
            var right: array<Right, PART_N / UNIT_N>;
            for (var j = 0u; j < PART_N / UNIT_N; j++) {
                right[j] = load_right(part[B] + j * UNIT_N, step);
            }
            for (var i = 0u; i < PART_M / UNIT_M; i++) {
                let left = load_left(part[A] + i * UNIT_M, step);
                for (var j = 0u; j < PART_N / UNIT_N; j++) {
                    sums[i][j] = subgroupMatrixMultiplyAccumulate(left, right[j], sums[i][j]);
                }
            }
        }
        workgroupBarrier();
    }

    // Which lane holds which sum is the driver's secret, so the sums go out through workgroup memory.
    for (var i = 0u; i < PART_M / UNIT_M; i++) {
        for (var j = 0u; j < PART_N / UNIT_N; j++) {
            subgroupMatrixStore<row_major>(&finished, subgroup * UNIT, sums[i][j], UNIT_N);
            workgroupBarrier();
            let corner = origin + part + vec2(i * UNIT_M, j * UNIT_N);
            for (var at = lane; at < UNIT; at += SUBGROUP) {
                store(tile.z, corner[A] + at / UNIT_N, corner[B] + at % UNIT_N, finished[subgroup * UNIT + at]);
            }
            workgroupBarrier();
        }
    }
}
