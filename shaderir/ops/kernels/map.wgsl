// Writes an expression of any number of strided operands to `out`, over up to three axes.
//
// Prelude:    RANK; THREADS to a workgroup; ITEMS to a thread; Item, which is one element of `out`
//             or a vec4 of neighbours along the last axis; UNROLLED, if ITEMS are few.
// Generated:  `params`, the operands' bindings, and `evaluate(at)`.
//
// An operand's placement is (offset, three strides) and a position is (1, three coordinates), so
// their dot product is an index. `params.sizes` is (number of items, the three axes' lengths).

@group(0) @binding(0) var<storage, read_write> out: array<Item>;

fn position(item: u32) -> vec4u {
    if RANK == 1 {
        return vec4u(1, 0, 0, item);
    }
    let row = item / params.sizes.w;
    let column = item - row * params.sizes.w;
    if RANK == 2 {
        return vec4u(1, 0, row, column);
    }
    let plane = row / params.sizes.z;
    return vec4u(1, plane, row - plane * params.sizes.z, column);
}

fn write(item: u32) {
    let at = position(item);
    out[dot(at, params.out)] = evaluate(at);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    // Neighbouring threads take neighbouring items, so that their accesses coalesce.
    let start = group.x * (THREADS * ITEMS);
    if UNROLLED & (start + THREADS * ITEMS <= params.sizes.x) {
        // With no guard between them and no store before them, a GPU overlaps all the loads.
        var results: array<Item, ITEMS>;
        for (var i = 0u; i < ITEMS; i++) {
            results[i] = evaluate(position(start + i * THREADS + thread));
        }
        for (var i = 0u; i < ITEMS; i++) {
            out[dot(position(start + i * THREADS + thread), params.out)] = results[i];
        }
    } else {  // For a GPU's last workgroup, and for a CPU driver, which pays for each workgroup and branch.
        let end = min(start + THREADS * ITEMS, params.sizes.x);
        for (var item = start + thread; item < end; item += THREADS) {
            write(item);
        }
    }
}
