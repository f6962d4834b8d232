// map.wgsl for CPU drivers; see lanes.py. A subgroup writes a patch of ROWS by COLUMNS elements.
//
// It has no loop, since the driver's own loop over the subgroups is far quicker than one in a shader.
// A patch that would pass an edge is moved back, and stores only what is new, so no load needs a clamp.
//
// Prelude:    RANK; LANES; SUBGROUPS to a workgroup; ROWS and VECTORS; BAND; Item, an element of `out`;
//             Word, the WIDTH neighbours that a lane stores at once, as a scatter costs the same for any width.
// Generated:  `params`, the operands' bindings, `item`, and `evaluate`, which gives each lane its Word.
//
// A placement is an offset and three strides. `params.sizes` is (patches, then the three axes' lengths).

const COLUMNS = VECTORS * LANES * WIDTH;

@group(0) @binding(0) var<storage, read_write> out: array<Word>;

// The plane, row and column at which a patch starts. Patches go down a band of rows before they go across,
// so that a transpose uses all of each cache line and page that it touches.
fn corner_of(number: u32) -> vec3u {
    if RANK == 1 {
        return vec3u(0, 0, number * COLUMNS);
    }
    let across = (params.sizes.w + COLUMNS - 1) / COLUMNS;
    let bands = (params.sizes.z + BAND * ROWS - 1) / (BAND * ROWS);
    let strip = number / BAND;
    let band = strip / across;
    let plane = select(0u, band / bands, RANK == 3);
    let row = ((band - plane * bands) * BAND + number % BAND) * ROWS;
    return vec3u(plane, row, (strip - band * across) * COLUMNS);
}

// For two registers of neighbours. Dealing them out in pairs is quicker than loading them so.
fn in_pairs(low: u32, high: u32, lane: u32) -> vec2u {
    let first = 2 * lane % LANES;
    let from_low = vec2(subgroupShuffle(low, first), subgroupShuffle(low, first + 1));
    let from_high = vec2(subgroupShuffle(high, first), subgroupShuffle(high, first + 1));
    return select(from_low, from_high, lane >= LANES / 2);
}

@compute @workgroup_size(SUBGROUPS * LANES) @subgroup_size(LANES)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let number = group.x * SUBGROUPS + subgroup;
    let corner = corner_of(number);
    if (number >= params.sizes.x) | (corner.y >= params.sizes.z) {
        return;
    }
    let top = min(corner.y, params.sizes.z - ROWS);
    let left = min(corner.z, params.sizes.w - COLUMNS);
    var values: array<Word, ROWS * VECTORS>;
    for (var i = 0u; i < ROWS * VECTORS; i++) {
        values[i] = evaluate(corner.x, top + i / VECTORS, left + i % VECTORS * LANES * WIDTH, lane);
    }
    for (var i = 0u; i < ROWS * VECTORS; i++) {
        let row = top + i / VECTORS;
        let column = left + (i % VECTORS * LANES + lane) * WIDTH;
        let index = dot(vec4u(1, corner.x, row, column), params.out) / WIDTH;
        if (ROWS == 1 || row >= corner.y) & (column >= corner.z) {
            out[index] = values[i];
        }
    }
}
