// For CPU drivers, where both factors lie along k and one has few lines; see kernels/lanes.py. Lanes hold
// neighbouring steps of k, and a workgroup makes TILE_M rows of LANES columns.
//
// Prelude: LANES; TILE_M; VECTORS, the registers that a round reads from each line, which has at least so
// many; RAGGED where they do not divide it.
// Generated: `a_lanes` and `b_lanes`.

const STEPS = VECTORS * LANES;
const QUADS = LANES / 4;

@compute @workgroup_size(LANES) @subgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(subgroup_invocation_id) lane: u32) {
    var rows: array<u32, TILE_M>;
    for (var i = 0u; i < TILE_M; i++) {
        rows[i] = locate_lines(A, id.z, vec4(id.x * TILE_M + i)).x;
    }
    var columns: array<vec4u, QUADS>;
    for (var j = 0u; j < QUADS; j++) {
        columns[j] = locate_lines(B, id.z, id.y * LANES + 4 * j + QUAD);
    }

    var sums: array<vec4<Acc>, TILE_M * QUADS>;
    var done = 0u;
    loop {
        // The last round is moved back. Steps that it repeats are zero in both factors, for zero times
        // infinity would be NaN.
        let start = min(done, params.k - STEPS);
        for (var step = 0u; step < STEPS; step += LANES) {
            let is_new = !RAGGED || start + step + lane >= done;
            var right: array<vec4<Acc>, QUADS>;
            for (var j = 0u; j < LANES; j++) {
                let first = (columns[j / 4][j % 4] + start) / B_WIDTH + step / B_WIDTH;
                let loaded = Acc(T(b_lanes(first, 1, lane)));
                right[j / 4][j % 4] = select(Acc(), loaded, is_new);
            }
            for (var i = 0u; i < TILE_M; i++) {
                let first = (rows[i] + start) / A_WIDTH + step / A_WIDTH;
                let left = select(Acc(), Acc(T(a_lanes(first, 1, lane))), is_new);
                for (var j = 0u; j < QUADS; j++) {
                    sums[i * QUADS + j] = mad(vec4(left), right[j], sums[i * QUADS + j]);
                }
            }
        }
        continuing {
            done += STEPS;
            break if done >= params.k;
        }
    }

    for (var i = 0u; i < TILE_M; i++) {
        var totals: array<Acc, LANES>;
        for (var j = 0u; j < LANES; j++) {
            totals[j] = sums[i * QUADS + j / 4][j % 4];
        }
        // Each halving adds pairs of lanes, and leaves a lane the half of the columns in which its own is.
        for (var half = LANES / 2u; half > 0; half /= 2) {
            let is_upper = (lane & half) != 0;
            for (var j = 0u; j < LANES / 2u; j++) {
                if j < half {
                    let kept = select(totals[j], totals[j + half], is_upper);
                    let given = select(totals[j + half], totals[j], is_upper);
                    totals[j] = kept + subgroupShuffleXor(given, half);
                }
            }
        }
        store(id.z, id.x * TILE_M + i, id.y * LANES + lane, totals[0]);
    }
}
