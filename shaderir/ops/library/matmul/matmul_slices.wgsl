// What the two GPU kernels with tiles share. A workgroup makes a TILE_M × TILE_N tile, TILE_K steps at a
// time. The next slices of A and B are fetched into registers while those in workgroup memory are
// multiplied, and go to a second buffer, so a round takes one barrier.
//
// A slice is made of cells of 16 bytes, which lie in runs. A run is one line (a row of A or a column of
// B) where the operand is BY_LINE, and else one step of k.
//
// Prelude: those sizes; OUT_WIDTH, the results that one store writes.
// Generated: `out_word`.
// The kernel defines THREADS; CELL, the elements of a cell; `slices` and BUFFER, the cells of one buffer;
// `cell_index`, `cell_of` and `spread`; Sums and `multiply`.

const LINES = vec2u(TILE_M, TILE_N);
const IS_WIDE = WIDTH > vec2(1);
// Wide loads follow memory. An operand that is read by single elements has its cells across memory,
// so that neighbouring threads still read neighbouring elements.
const BY_LINE = ALONG_K == IS_WIDE;
const RUNS = select(vec2u(TILE_K), LINES, BY_LINE);
const CELLS = select(LINES, vec2u(TILE_K), BY_LINE) / CELL;  // In a run.
const A_LOADS = TILE_M * TILE_K / CELL / THREADS;
const LOADS = A_LOADS + TILE_N * TILE_K / CELL / THREADS;

alias Quads = array<vec4<T>, CELL / 4>;
alias Fetched = array<Quads, LOADS>;

fn operand_of(load: u32) -> u32 {
    return u32(load >= A_LOADS);
}

// The run and the cell that have this number, counted in the order of memory.
fn numbered(operand: u32, number: u32) -> vec2u {
    if IS_WIDE[operand] {
        return vec2(number / CELLS[operand], number % CELLS[operand]);
    }
    return vec2(number % RUNS[operand], number / RUNS[operand]);
}

// The cell that a thread copies is the sum of these two. Kept apart, the second is a constant offset.
fn of_thread(thread: u32, load: u32) -> vec2u {
    return numbered(operand_of(load), spread(operand_of(load), thread));
}

fn of_load(load: u32) -> vec2u {
    return numbered(operand_of(load), (load - operand_of(load) * A_LOADS) * THREADS);
}

// Where four elements lie within a slice.
struct Place {
    lines: vec4u,
    steps: vec4u,
}

fn place(thread: u32, load: u32, quad: u32) -> Place {
    let at = of_thread(thread, load) + of_load(load);
    let in_run = at.y * CELL + 4 * quad + QUAD;
    if BY_LINE[operand_of(load)] {
        return Place(vec4(at.x), in_run);
    }
    return Place(in_run, vec4(at.x));
}

// The slices that start at step `start`. Both clamps are the same in every round, so they cost the loop nothing.
fn fetch(thread: u32, tile: vec3u, start: u32) -> Fetched {
    var fetched: Fetched;
    for (var load = 0u; load < LOADS; load++) {
        let operand = operand_of(load);
        for (var i = 0u; i < CELL / 4; i++) {
            let at = place(thread, load, select(i, 0, WIDTH[operand] == CELL));
            let lines = locate_lines(operand, tile.z, (tile.yx * LINES)[operand] + at.lines);
            fetched[load][i] = quad_at(operand, tile.z, lines, start, min(at.steps, vec4(params.k - 1)), i);
        }
    }
    return fetched;
}

fn stash(thread: u32, fetched: Fetched, buffer: u32) {
    for (var load = 0u; load < LOADS; load++) {
        let operand = operand_of(load);
        let own = cell_index(operand, of_thread(thread, load));
        let offset = cell_index(operand, of_load(load)) - cell_index(operand, vec2u());
        slices[buffer + own + offset] = cell_of(fetched[load]);
    }
}

// The first round takes the steps that are left over, padded with zeros. All later rounds are then
// whole, whatever the shape, and the loop has no mask.
fn multiply_tile(thread: u32, tile: vec3u, at: vec2u, sums: ptr<function, Sums>) {
    let odd_steps = (params.k - 1) % TILE_K + 1;
    var first = fetch(thread, tile, 0);
    for (var load = 0u; load < LOADS; load++) {
        for (var i = 0u; i < CELL / 4; i++) {
            first[load][i] = select(vec4<T>(), first[load][i], place(thread, load, i).steps < vec4(odd_steps));
        }
    }
    stash(thread, first, 0);

    let last_start = max(params.k, TILE_K) - TILE_K;
    var buffer = 0u;
    var next = odd_steps;
    loop {
        workgroupBarrier();
        let fetched = fetch(thread, tile, min(next, last_start));  // The last round's is never used.
        multiply(buffer, at, sums);
        buffer ^= BUFFER;
        stash(thread, fetched, buffer);
        continuing {
            next += TILE_K;
            break if next >= params.k + TILE_K;
        }
    }
}

fn is_interior(tile: vec3u) -> bool {
    return all((tile.yx + 1) * LINES <= vec2(params.m, params.n));
}

// Stores the results of four neighbouring columns. Those of an interior tile need no guard.
fn store_quad(matrix: u32, at: vec2u, sums: vec4<Acc>, guarded: bool) {
    for (var first = 0u; first < 4; first += OUT_WIDTH) {
        let column = at.y + first;
        if !guarded | ((at.x < params.m) & (column < params.n)) {
            var results: vec4<Out>;
            for (var i = 0u; i < OUT_WIDTH; i++) {
                results[i] = finish(sums[first + i], matrix, at.x, column + i);
            }
            c[locate(params.c, matrix, at.x, column) / OUT_WIDTH] = out_word(results);
        }
    }
}
