// For CPU drivers, where a workgroup is one SIMD register; see kernels/lanes.py. Lanes hold neighbouring
// columns of B, and all of them share each element of A.
//
// Each round of a loop costs such a driver about 45 cycles, and a blend of every sum. So a round makes some
// 500 multiply-adds, although the sums then overflow the registers. The loops test at their end, because
// after a test at the top the driver would run the body once more with no lane active.
//
// Prelude: LANES; TILE_M; TILE_K, a multiple of 4; SPANS, each of VECTORS (1 to 4) registers;
// RAGGED where TILE_K does not divide k; MOST_STORED, the sums that a round of the last loop stores;
// A_ALONG_K and B_ALONG_K where k's stride is 1; and how B lies: B_IN_PANELS, B_IN_ROWS or neither;
// CACHED_ELEMENTS, the most of a B that stays in the cache.
// Generated: `word_of_a`, which takes a word's own index; `b_lanes`; and `finish_lanes`.

const SPAN = VECTORS * LANES;
const SUMS = TILE_M * SPANS;
const STORED_AT_ONCE = min(SUMS, MOST_STORED);

alias Sums = array<vec4<Acc>, SUMS>;

struct Tile {
    rows: array<u32, TILE_M>,  // Where each row of A starts.
    spans: array<u32, SPANS>,  // Each span's first column, or in panels and rows the index of that.
    matrix: u32,
    lane: u32,
}

// A span that would pass the last column is moved back, so that its loads need no clamps.
fn first_column(span: u32) -> u32 {
    return min(span * SPAN, max(params.n, SPAN) - SPAN);
}

fn span_of_b(tile: Tile, start: u32, k: u32) -> vec4<Acc> {
    var registers: vec4<Acc>;
    let lane = tile.lane;
    if B_IN_PANELS || B_IN_ROWS {
        let first = start / B_WIDTH + k * (select(params.b.depth, SPAN, B_IN_PANELS) / B_WIDTH);
        for (var j = 0u; j < VECTORS; j++) {
            registers[j] = Acc(T(b_lanes(first + j * (LANES / B_WIDTH), 1, lane)));
        }
    } else {
        let offset = select(along(B, tile.matrix, vec4(k)).x, k, B_ALONG_K);
        for (var i = 0u; i < SPAN; i++) {
            let line = locate_lines(B, tile.matrix, vec4(start + i)).x;
            registers[i / LANES] = select(registers[i / LANES], element(B, line + offset), lane == i % LANES);
        }
    }
    return registers;
}

fn along_a(tile: Tile, k: u32) -> vec4u {
    return select(along(A, tile.matrix, k + QUAD), k + QUAD, A_ALONG_K);
}

// Four steps of a row. Where they are a word, its index shows that it lies beside the round's other words.
fn quad_of_a(row: u32, k: u32, step: u32, offsets: vec4u) -> vec4<Acc> {
    if A_ALONG_K && A_WIDTH == 4 {
        return vec4<Acc>(word_of_a((row + k) / 4 + step / 4));
    }
    return vec4<Acc>(quad(A, row + offsets));
}

fn add_steps(tile: Tile, k: u32, sums: ptr<function, Sums>) {
    for (var step = 0u; step < TILE_K; step += 4) {
        var right: array<vec4<Acc>, 4 * SPANS>;
        for (var at = 0u; at < 4 * SPANS; at++) {
            right[at] = span_of_b(tile, tile.spans[at / 4], k + step + at % 4);
        }
        let offsets = along_a(tile, k + step);
        for (var i = 0u; i < TILE_M; i++) {
            let left = quad_of_a(tile.rows[i], k, step, offsets);
            for (var at = 0u; at < 4 * SPANS; at++) {
                let sum = &sums[at / 4 * TILE_M + i];
                *sum = mad(vec4(left[at % 4]), right[at], *sum);
            }
        }
    }
}

fn add_step(tile: Tile, k: u32, sums: ptr<function, Sums>) {
    let offset = along_a(tile, k).x;
    for (var j = 0u; j < SPANS; j++) {
        let right = span_of_b(tile, tile.spans[j], k);
        for (var i = 0u; i < TILE_M; i++) {
            let sum = &sums[j * TILE_M + i];
            *sum = mad(vec4(element(A, tile.rows[i] + offset)), right, *sum);
        }
    }
}

fn store_span(tile: Tile, row: u32, span: u32, sums: vec4<Acc>) {
    let first = first_column(span);
    var results: array<Out, VECTORS>;
    for (var j = 0u; j < VECTORS; j++) {
        results[j] = finish_lanes(sums[j], tile.matrix, min(row, params.m - 1), first + j * LANES, tile.lane);
    }
    let start = locate(params.c, tile.matrix, row, 0);
    let end = select(0u, params.n, row < params.m);
    for (var j = 0u; j < VECTORS; j++) {
        let column = first + j * LANES + tile.lane;
        let index = start + column * params.c.column;
        if (column >= span * SPAN) & (column < end) {
            c[index] = results[j];
        }
    }
}

@compute @workgroup_size(LANES) @subgroup_size(LANES)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(subgroup_invocation_id) lane: u32) {
    // If all of B stays in the cache, workgroups go across, and so write the result in order. If not they
    // go down, so that their part of B stays there.
    let id = select(group, group.yxz, params.n <= CACHED_ELEMENTS / params.k);
    var tile = Tile(array<u32, TILE_M>(), array<u32, SPANS>(), id.z, lane);
    for (var i = 0u; i < TILE_M; i += 4) {
        let starts = locate_lines(A, id.z, id.x * TILE_M + i + QUAD);
        for (var j = 0u; j < min(TILE_M, 4u); j++) {
            tile.rows[i + j] = starts[j];
        }
    }
    for (var j = 0u; j < SPANS; j++) {
        let span = min(id.y * SPANS + j, (params.n - 1) / SPAN);
        let column = select(first_column(span), span * SPAN, B_IN_PANELS);
        tile.spans[j] = select(column, locate(params.b, id.z, 0, column), B_IN_PANELS || B_IN_ROWS);
    }

    var sums: Sums;
    let whole = params.k / TILE_K * TILE_K;
    if whole > 0 {
        var k = 0u;
        loop {
            add_steps(tile, k, &sums);
            continuing {
                k += TILE_K;
                break if k == whole;
            }
        }
    }
    if RAGGED && whole < params.k {
        var k = whole;
        loop {
            add_step(tile, k, &sums);
            continuing {
                k++;
                break if k == params.k;
            }
        }
    }

    // The sums move down as they are stored. So the epilogue is compiled only a few times, and no index
    // is a run-time value, which would put all the sums in memory. Spans past the last column are left out.
    let wanted = min(SPANS, (params.n - 1) / SPAN + 1 - id.y * SPANS) * TILE_M;
    var stored = 0u;
    loop {
        // A round is within one span or takes whole ones. Its rows then plainly share their loads of a bias.
        let first = id.xy * vec2(TILE_M, SPANS) + vec2(stored % TILE_M, stored / TILE_M);
        for (var i = 0u; i < STORED_AT_ONCE; i++) {
            store_span(tile, first.x + i % TILE_M, first.y + i / TILE_M, sums[i]);
        }
        for (var i = STORED_AT_ONCE; i < SUMS; i++) {
            sums[i - STORED_AT_ONCE] = sums[i];
        }
        continuing {
            stored += STORED_AT_ONCE;
            break if STORED_AT_ONCE == SUMS || stored >= wanted;
        }
    }
}
