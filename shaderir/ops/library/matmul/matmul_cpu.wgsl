// For CPU drivers, which run a workgroup's invocations as the lanes of one SIMD register.
//
// Inside a loop such a driver checks the range of every scalar that it loads, at the price of about
// five multiply-adds. So the tile is far larger than the register file, and all lanes load from one
// address, which spares them a gather. The sums that spill are read and written once for TILE_K steps.
//
// Prelude: TILE_M, TILE_N (a multiple of 4 * LANES), TILE_K (a multiple of 4), and PACKED where B
// comes in the panels that matmul_pack.wgsl makes.

const LANES = 8u;
const SPAN = 4 * LANES;  // The columns that one vec4 in each lane covers.
const SPANS = TILE_N / SPAN;

// An index that is plainly not negative saves the driver half of its range check.
fn plain(at: vec4u) -> vec4u {
    return at & vec4(0x1fffffffu);
}

// The lane's own one of the LANES neighbouring elements that all lanes read.
fn own(lane: u32, low: vec4u, high: vec4u) -> Acc {
    return Acc(select(quad(B, plain(low)), quad(B, plain(high)), lane >= 4)[lane % 4]);
}

fn along_b(matrix: u32, k: u32) -> u32 {
    return select(along(B, matrix, vec4(k)).x, k * TILE_N, PACKED);
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) lane: u32) {
    // A barrier makes llvmpipe compile the shader as a coroutine, whose range checks have no branches.
    workgroupBarrier();

    let first_row = tile.y * TILE_M;
    let first_column = tile.x * TILE_N;
    let panel = locate(params.b, tile.z, 0, first_column);
    var rows: array<u32, TILE_M>;
    for (var i = 0u; i < TILE_M; i++) {
        rows[i] = locate_lines(A, tile.z, vec4(first_row + i)).x;
    }
    var columns: array<vec4u, TILE_N / 4>;
    for (var j = 0u; j < TILE_N / 4; j++) {
        let in_place = locate_lines(B, tile.z, first_column + 4 * j + QUAD);
        columns[j] = select(in_place, panel + 4 * j + QUAD, PACKED);
    }

    var sums: array<vec4<Acc>, TILE_M * SPANS>;
    let whole = params.k / TILE_K * TILE_K;
    for (var k = 0u; k < whole; k += TILE_K) {
        var right: array<vec4<Acc>, TILE_K * SPANS>;
        for (var step = 0u; step < TILE_K; step++) {
            let offset = along_b(tile.z, k + step);
            for (var j = 0u; j < 4 * SPANS; j++) {
                let value = own(lane, columns[2 * j] + offset, columns[2 * j + 1] + offset);
                right[step * SPANS + j / 4][j % 4] = value;
            }
        }
        for (var i = 0u; i < TILE_M; i++) {
            for (var step = 0u; step < TILE_K; step += 4) {
                let left = vec4<Acc>(quad(A, plain(rows[i] + along(A, tile.z, k + step + QUAD))));
                for (var j = 0u; j < SPANS; j++) {
                    for (var s = 0u; s < 4; s++) {
                        let at = i * SPANS + j;
                        sums[at] = mad(vec4(left[s]), right[(step + s) * SPANS + j], sums[at]);
                    }
                }
            }
        }
    }

    // A copy takes the run-time indices, so that this loop stays short to compile and `sums` stays in values.
    var results = sums;
    let count = min(TILE_M, params.m - first_row) * SPANS;
    for (var at = 0u; at < count; at++) {
        let row = first_row + at / SPANS;
        let offsets = at % SPANS * SPAN + QUAD * LANES + lane;
        var sum = results[at];
        let a_line = locate_lines(A, tile.z, vec4(row)).x;
        let b_lines = select(locate_lines(B, tile.z, first_column + offsets), panel + offsets, PACKED);
        // The last few steps. Without this loop llvmpipe unrolls the outer one, and compiles far longer.
        for (var k = whole; k < params.k; k++) {
            let bs = b_lines + along_b(tile.z, k);
            let right = vec4(element(B, bs.x), element(B, bs.y), element(B, bs.z), element(B, bs.w));
            sum = mad(vec4(element(A, a_line + along(A, tile.z, vec4(k)).x)), right, sum);
        }
        for (var j = 0u; j < 4; j++) {
            store(tile.z, row, first_column + offsets[j], sum[j]);
        }
    }
}
