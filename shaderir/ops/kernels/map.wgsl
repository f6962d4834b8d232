// Writes a formula of any number of strided operands to `out`, over up to three axes.
//
// Prelude:    RANK; THREADS to a workgroup; ITEMS to a thread; Item, which is one element of `out`
//             or a vec4 of neighbours along the last axis.
// Functions:  Params, the operands' bindings, and `evaluate(at)`.
//
// An operand's placement is (offset, three strides) and a position is (1, three coordinates), so
// their dot product is an index. `params.sizes` is (number of items, the three axes' lengths).

@group(0) @binding(0) var<storage, read_write> out: array<Item>;
var<immediate> params: Params;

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

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    // Neighbouring threads take neighbouring items, so that their accesses coalesce.
    let first = group.x * (THREADS * ITEMS) + thread;
    for (var i = 0u; i < ITEMS; i++) {
        let item = first + i * THREADS;
        if item < params.sizes.x {
            let at = position(item);
            out[dot(at, params.out)] = Item(evaluate(at));
        }
    }
}
