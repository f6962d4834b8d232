// map.wgsl for CPU drivers; see lanes.py. A subgroup writes a patch of ROWS by VECTORS * LANES elements.
//
// It has no loop, since the driver's own loop over the subgroups is far quicker than one in a shader.
// A patch that would pass an edge is moved back, and stores only what is new, so no load needs a clamp.
//
// Prelude:    RANK; LANES; SUBGROUPS to a workgroup; ROWS and VECTORS; BAND; Item, an element of `out`.
// Generated:  `params`, the operands' bindings, and `evaluate`.
//
// A placement is an offset and three strides. `params.sizes` is (patches, then the three axes' lengths).

const COLUMNS = VECTORS * LANES;

@group(0) @binding(0) var<storage, read_write> out: array<Item>;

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
    var values: array<Item, ROWS * VECTORS>;
    for (var i = 0u; i < ROWS * VECTORS; i++) {
        values[i] = evaluate(corner.x, top + i / VECTORS, left + i % VECTORS * LANES, lane);
    }
    for (var i = 0u; i < ROWS * VECTORS; i++) {
        let row = top + i / VECTORS;
        let column = left + i % VECTORS * LANES + lane;
        let index = dot(vec4u(1, corner.x, row, column), params.out);
        if (ROWS == 1 || row >= corner.y) & (column >= corner.z) {
            out[index] = values[i];
        }
    }
}
