// For GPUs. A workgroup makes a TILE_M × TILE_N tile, TILE_K steps at a time, and each thread keeps
// PART_M × PART_N of its sums in registers. The next slices of A and B are fetched while those in
// workgroup memory are multiplied, and go to a second buffer, so a round takes one barrier.
//
// Prelude: those sizes (parts are multiples of 4); A_ALONG_K and B_ALONG_K where k is the
// operand's nearest axis in memory.

const DOWN = TILE_M / PART_M;
const ACROSS = TILE_N / PART_N;
const THREADS = DOWN * ACROSS;
const ALONG_K = vec2(A_ALONG_K, B_ALONG_K);

// A slice is stored step by step, in quads of rows or columns. The odd pitch spreads a thread
// group that writes along k over the memory banks.
const QUADS = vec2u(TILE_M, TILE_N) / 4;
const PITCH = QUADS + 1;
const START = vec2u(0, TILE_K * PITCH[A]);
const BUFFER = TILE_K * (PITCH[A] + PITCH[B]);
const A_LOADS = QUADS[A] * TILE_K / THREADS;
const LOADS = A_LOADS + QUADS[B] * TILE_K / THREADS;

var<workgroup> slices: array<vec4<Acc>, 2 * BUFFER>;

struct Place {
    operand: u32,
    quad: u32,
    step: u32,
}

// What a thread copies in one of its loads. Neighbouring threads read neighbouring memory.
fn place(thread: u32, load: u32) -> Place {
    let operand = u32(load >= A_LOADS);
    let neighbours = select(QUADS[operand], TILE_K, ALONG_K[operand]);
    let run = thread / neighbours + (load - operand * A_LOADS) * (THREADS / neighbours);
    if ALONG_K[operand] {
        return Place(operand, run, thread % neighbours);
    }
    return Place(operand, thread % neighbours, run);
}

fn fetch(thread: u32, matrix: u32, lines: array<vec4u, LOADS>, k: u32) -> array<vec4<T>, LOADS> {
    var fetched: array<vec4<T>, LOADS>;
    for (var load = 0u; load < LOADS; load++) {
        let at = place(thread, load);
        let ks = vec4(min(k + at.step, params.k - 1));
        fetched[load] = quad(at.operand, lines[load] + along(at.operand, matrix, ks));
    }
    return fetched;
}

// Steps past the end of k become zeros here, and not in `fetch`, which must not wait for its loads.
fn stash(thread: u32, fetched: array<vec4<T>, LOADS>, k: u32, buffer: u32) {
    for (var load = 0u; load < LOADS; load++) {
        let at = place(thread, load);
        let index = buffer + START[at.operand] + at.step * PITCH[at.operand] + at.quad;
        slices[index] = select(vec4<Acc>(), vec4<Acc>(fetched[load]), k + at.step < params.k);
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    let origin = tile.yx * vec2(TILE_M, TILE_N);
    var lines: array<vec4u, LOADS>;
    for (var load = 0u; load < LOADS; load++) {
        let at = place(thread, load);
        lines[load] = locate_lines(at.operand, tile.z, origin[at.operand] + 4 * at.quad + QUAD);
    }

    // Every 32 threads form a 4 × 8 block, which reads the fewest distinct quads.
    let block = thread / 32;
    let y = block / (ACROSS / 8) * 4 + thread / 8 % 4;
    let x = block % (ACROSS / 8) * 8 + thread % 8;

    var sums: array<array<vec4<Acc>, PART_N / 4>, PART_M>;
    var buffer = 0u;
    stash(thread, fetch(thread, tile.z, lines, 0), 0, buffer);
    for (var k = 0u; k < params.k; k += TILE_K) {
        workgroupBarrier();
        let fetched = fetch(thread, tile.z, lines, k + TILE_K);
        for (var step = 0u; step < TILE_K; step++) {
            var right: array<vec4<Acc>, PART_N / 4>;
            for (var j = 0u; j < PART_N / 4; j++) {
                right[j] = slices[buffer + x + (START[B] + step * PITCH[B] + j * ACROSS)];
            }
            for (var i = 0u; i < PART_M; i += 4) {
                let left = slices[buffer + y + (step * PITCH[A] + i / 4 * DOWN)];
                for (var row = 0u; row < 4; row++) {
                    for (var j = 0u; j < PART_N / 4; j++) {
                        sums[i + row][j] = mad(vec4(left[row]), right[j], sums[i + row][j]);
                    }
                }
            }
        }
        buffer = BUFFER - buffer;
        stash(thread, fetched, k + TILE_K, buffer);
    }

    for (var i = 0u; i < PART_M; i++) {
        let row = origin[A] + 4 * (y + i / 4 * DOWN) + i % 4;
        for (var j = 0u; j < PART_N; j++) {
            store(tile.z, row, origin[B] + 4 * (x + j / 4 * ACROSS) + j % 4, sums[i][j / 4][j % 4]);
        }
    }
}
