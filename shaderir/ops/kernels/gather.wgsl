// Moves each item from or to a place in `table` that indices choose.
//
// A table may be larger than one binding. A dispatch then binds one window of it, and skips the other items.
//
// Prelude:    THREADS to a workgroup; ITEMS to a thread, each one element or a vec4 of neighbours.
// Generated:  `params`; the operands; `locate`; `chosen(at)`, which is the place in the window or NOWHERE;
//             and `transfer(at, place)`, which gathers or scatters.

const NOWHERE = 0xffffffffu;

// The host reads this after the run: 1, an index that is out of range, and the length of its axis.
@group(0) @binding(0) var<storage, read_write> fault: array<atomic<u32>, 4>;

// An index is the two halves of an i64, so that int64 indices need no 64-bit arithmetic.
fn sign_extended(index: i32) -> vec2u {
    return vec2u(u32(index), u32(index >> 31));
}

// The index counted from the front. If it is out of range, the first thread to find one reports it.
fn checked(index: vec2u, length: u32, is_signed: bool) -> u32 {
    let is_negative = is_signed & (index.y == 0xffffffff);
    let position = index.x + select(0u, length, is_negative);
    if select(index.y == 0, position < index.x, is_negative) & (position < length) {
        return position;
    }
    if atomicExchange(&fault[0], 1) == 0 {
        atomicStore(&fault[1], index.x);
        atomicStore(&fault[2], index.y);
        atomicStore(&fault[3], length);
    }
    return NOWHERE;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let start = group.x * (THREADS * ITEMS);
    let end = min(start + THREADS * ITEMS, params.items);
    for (var item = start + thread; item < end; item += THREADS) {
        let at = locate(params.start, item);
        let place = chosen(at);
        if place < params.window_length {
            transfer(at, place);
        }
    }
}
