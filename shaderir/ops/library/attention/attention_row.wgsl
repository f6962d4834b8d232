// attention.wgsl for a CPU driver and a few queries, as in decoding; see kernels/lanes.py. A workgroup makes
// one row. Its lanes hold neighbouring columns, but for the scores, where each holds one of LANES keys.
//
// Prelude: LANES, which divides KEY_SIZE and VALUE_SIZE; Word, an aligned vec4 of elements; Out.
// Generated: `query_lanes`, `key_lanes` and `value_lanes`; `score`; `decay`; and `params`.

const KEY_REGISTERS = KEY_SIZE / LANES;
const VALUE_REGISTERS = VALUE_SIZE / LANES;
const WORDS = LANES / 4u;  // To a register.

@group(0) @binding(0) var<storage> query: array<Word>;
@group(0) @binding(1) var<storage> key: array<Word>;
@group(0) @binding(2) var<storage> value: array<Word>;
@group(0) @binding(3) var<storage, read_write> out: array<Out>;

@compute @workgroup_size(LANES) @subgroup_size(LANES)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(subgroup_invocation_id) lane: u32) {
    let head = vec4u(id.z, id.y, 0, 0);
    let place = vec4u(id.z, id.y, id.x % params.group, id.x / params.group);
    var own_query: array<f32, KEY_REGISTERS>;
    for (var c = 0u; c < KEY_REGISTERS; c++) {
        own_query[c] = f32(query_lanes(locate(params.query, place) + c * WORDS, 1, lane));
    }

    let keys = keys_for(head, place.w, place.w);
    var largest = LOWEST;
    var total = 0f;  // Of this lane's keys.
    var sums: array<f32, VALUE_REGISTERS>;
    for (var first = keys.begin; first < keys.end; first += LANES) {
        var places: array<vec4u, LANES>;  // Those past the end repeat the last key, with no weight.
        var products: array<f32, LANES>;
        for (var j = 0; j < LANES; j++) {
            places[j] = vec4(head.xyz, u32(min(first + j, keys.end - 1)));
            let start = locate(params.key, places[j]);
            for (var c = 0u; c < KEY_REGISTERS; c++) {
                products[j] = fma(own_query[c], f32(key_lanes(start + c * WORDS, 1, lane)), products[j]);
            }
        }
        // Each halving adds pairs of lanes, and leaves a lane the half of the keys in which its own is.
        for (var half = LANES / 2u; half > 0; half /= 2) {
            let is_upper = (lane & half) != 0;
            for (var j = 0u; j < LANES / 2u; j++) {
                if j < half {
                    let kept = select(products[j], products[j + half], is_upper);
                    let given = select(products[j + half], products[j], is_upper);
                    products[j] = kept + subgroupShuffleXor(given, half);
                }
            }
        }

        let number = first + i32(lane);
        let own = score(products[0], place, u32(min(number, keys.end - 1)));
        var top = max(largest, select(LOWEST, own, number < keys.end));
        for (var reach = 1u; reach < LANES; reach *= 2) {
            top = max(top, subgroupShuffleXor(top, reach));
        }
        let fade = decay(largest - top);
        let weight = select(0, decay(own - top), number < keys.end);
        largest = top;
        total = total * fade + weight;
        for (var c = 0u; c < VALUE_REGISTERS; c++) {
            sums[c] *= fade;
        }
        for (var j = 0u; j < LANES; j++) {
            let factor = subgroupShuffle(weight, j);
            let start = locate(params.value, places[j]);
            for (var c = 0u; c < VALUE_REGISTERS; c++) {
                sums[c] = fma(factor, f32(value_lanes(start + c * WORDS, 1, lane)), sums[c]);
            }
        }
    }

    for (var reach = 1u; reach < LANES; reach *= 2) {
        total += subgroupShuffleXor(total, reach);
    }
    for (var c = 0u; c < VALUE_REGISTERS; c++) {
        out[locate(params.out, place) + c * LANES + lane] = Out(normalized(vec4(sums[c]), total).x);
    }
}
