// softmax(scores) @ values, where the scores are never stored. The keys pass by in blocks, and each row
// keeps its largest score so far, the sum of its weights and the weighted sum of the values.
//
// A row is one query of one head. The heads that share keys are rows of one matrix, so they share loads too.
// A thread holds ROWS rows in registers. The TEAM threads beside each other split those rows' columns,
// SLICES such teams split the keys, and a workgroup has BANDS of all that, each with other rows.
//
// Prelude: those four; KEYS to a block; KEY_SIZE and VALUE_SIZE, the columns; Word, an element or with WIDE
//          an aligned vec4 of them; Out; PARTS, the workgroups that split the keys. If there are several,
//          they leave their sums to attention_merge.wgsl.
// Generated: `thread_of` a Seat; `across_team`, a sum; `score`, which scales and masks a dot product;
//          `decay`; and `params`.

const THREADS = TEAM * SLICES * BANDS;
const KEY_QUADS = (KEY_SIZE + 4 * TEAM - 1) / (4 * TEAM);  // Of one thread.
const VALUE_QUADS = (VALUE_SIZE + 4 * TEAM - 1) / (4 * TEAM);
const QUAD = vec4u(0, 1, 2, 3);
const QUERY = 0;
const KEY = 1;
const VALUE = 2;

@group(0) @binding(0) var<storage> query: array<Word>;
@group(0) @binding(1) var<storage> key: array<Word>;
@group(0) @binding(2) var<storage> value: array<Word>;
@group(0) @binding(3) var<storage, read_write> out: array<Out>;
var<workgroup> shared_quads: array<vec4f, THREADS>;

fn word(operand: i32, at: u32) -> vec4f {
    switch operand {
        case QUERY: { return vec4f(vec4(query[at])); }
        case KEY: { return vec4f(vec4(key[at])); }
        default: { return vec4f(vec4(value[at])); }
    }
}

// Columns 4 * `number` and on, of the row that begins at `start`. Those past its end are 0.
fn quad(operand: i32, start: u32, step: u32, number: u32) -> vec4f {
    let size = u32(select(KEY_SIZE, VALUE_SIZE, operand == VALUE));
    let is_ragged = size % (4 * TEAM) != 0;
    let columns = 4 * number + QUAD;
    let inside = select(columns, min(columns, vec4(size - 1)), is_ragged);
    var loaded: vec4f;
    if WIDE {
        loaded = word(operand, start + select(number, inside.x / 4, is_ragged));
    } else {
        for (var i = 0; i < 4; i++) {
            loaded[i] = word(operand, start + inside[i] * step).x;
        }
    }
    return select(loaded, vec4f(), vec4(is_ragged) & (columns != inside));
}

// The sum or the maximum over the threads that hold the same rows and columns.
fn across_slices(own: vec4f, thread: u32, summing: bool) -> vec4f {
    if SLICES == 1 {
        return own;
    }
    workgroupBarrier();
    shared_quads[thread] = own;
    workgroupBarrier();
    let first = thread - thread / TEAM % SLICES * TEAM;
    var total = shared_quads[first];
    for (var slice = 1u; slice < SLICES; slice++) {
        let other = shared_quads[first + slice * TEAM];
        total = select(max(total, other), total + other, summing);
    }
    return total;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) tile: vec3u, seat: Seat) {
    let thread = thread_of(seat);
    let member = thread % TEAM;
    let slice = thread / TEAM % SLICES;
    let part = tile.x % PARTS;
    let first_row = tile.x / PARTS * (BANDS * ROWS);
    let own_row = first_row + thread / (TEAM * SLICES);
    let last_row = params.queries * params.group - 1;
    let head = vec4u(tile.z, tile.y, 0, 0);

    var places: array<vec4u, ROWS>;
    var queries: array<array<vec4f, KEY_QUADS>, ROWS>;
    var largest: array<f32, ROWS>;
    for (var r = 0u; r < ROWS; r++) {
        let row = min(own_row + r * BANDS, last_row);
        places[r] = vec4u(head.xy, row % params.group, row / params.group);
        let start = locate(params.query, places[r]);
        for (var c = 0u; c < KEY_QUADS; c++) {
            queries[r][c] = quad(QUERY, start, params.query.step, c * TEAM + member);
        }
        largest[r] = LOWEST;
    }

    let last_query = min(first_row + BANDS * ROWS - 1, last_row) / params.group;
    let visible = keys_for(head, first_row / params.group, last_query);
    var begin = visible.begin;
    var end = visible.end;
    if PARTS > 1 {
        let share = (max(end - begin, 0) + PARTS - 1) / PARTS;
        begin += i32(part) * share;
        end = min(end, begin + share);
    }

    let keys = locate(params.key, head);
    let values = locate(params.value, head);
    let key_stride = params.key.strides.w;
    let value_stride = params.value.strides.w;
    var totals: array<f32, ROWS>;
    var sums: array<array<vec4f, VALUE_QUADS>, ROWS>;
    for (var first = begin; first < end; first += KEYS * SLICES) {
        var numbers: array<u32, KEYS>;  // Those past the end repeat the last key, with no weight.
        for (var j = 0; j < KEYS; j++) {
            numbers[j] = u32(min(first + j * SLICES + i32(slice), end - 1));
        }

        var weights: array<array<f32, KEYS>, ROWS>;
        for (var c = 0u; c < KEY_QUADS; c++) {
            for (var j = 0; j < KEYS; j++) {
                let k = quad(KEY, keys + numbers[j] * key_stride, params.key.step, c * TEAM + member);
                for (var r = 0u; r < ROWS; r++) {
                    let q = queries[r][c];
                    weights[r][j] = fma(q.w, k.w, fma(q.z, k.z, fma(q.y, k.y, fma(q.x, k.x, weights[r][j]))));
                }
            }
        }

        var fades: array<f32, ROWS>;
        for (var r = 0u; r < ROWS; r++) {
            var seen: array<bool, KEYS>;
            var top = largest[r];
            for (var j = 0; j < KEYS; j++) {
                let number = first + j * SLICES + i32(slice);
                let ahead = number - i32(places[r].w) - visible.shift;
                seen[j] = (number < end) & (!BANDED | ((ahead <= params.after) & (-ahead <= params.before)));
                weights[r][j] = score(across_team(weights[r][j]), places[r], numbers[j]);
                top = max(top, select(LOWEST, weights[r][j], seen[j]));
            }
            fades[r] = decay(largest[r] - top);
            largest[r] = top;
            totals[r] *= fades[r];
            for (var j = 0; j < KEYS; j++) {
                weights[r][j] = select(0, decay(weights[r][j] - top), seen[j]);
                totals[r] += weights[r][j];
            }
        }

        for (var c = 0u; c < VALUE_QUADS; c++) {
            var block: array<vec4f, KEYS>;
            for (var j = 0; j < KEYS; j++) {
                let start = values + numbers[j] * value_stride;
                block[j] = quad(VALUE, start, params.value.step, c * TEAM + member);
            }
            for (var r = 0u; r < ROWS; r++) {
                var sum = sums[r][c] * fades[r];
                for (var j = 0; j < KEYS; j++) {
                    sum = fma(vec4(weights[r][j]), block[j], sum);
                }
                sums[r][c] = sum;
            }
        }
    }

    for (var r = 0u; r < ROWS; r++) {
        let top = across_slices(vec4(largest[r]), thread, false).x;
        let fade = select(1, decay(largest[r] - top), SLICES > 1);
        let total = across_slices(vec4(totals[r] * fade), thread, true).x;
        let writes = (slice == 0) & (own_row + r * BANDS <= last_row);
        let start = locate(params.out, places[r]) + part * (VALUE_SIZE + 2);
        for (var c = 0u; c < VALUE_QUADS; c++) {
            let sum = across_slices(sums[r][c] * fade, thread, true);
            sums[r][c] = select(normalized(sum, total), sum, PARTS > 1);
        }
        if writes {  // Once for the whole row, whose stores then share one range check on a CPU driver.
            for (var c = 0u; c < VALUE_QUADS; c++) {
                let column = 4 * (c * TEAM + member);
                for (var i = 0u; i < 4; i++) {
                    if (VALUE_SIZE % (4 * TEAM) == 0) | (column + i < VALUE_SIZE) {
                        out[start + column + i] = Out(sums[r][c][i]);
                    }
                }
            }
        }
        if (PARTS > 1) & writes & (member == 0) {
            out[start + VALUE_SIZE] = Out(top);
            out[start + VALUE_SIZE + 1] = Out(total);
        }
    }
}
