// Turns each pair of a head's columns by its own angle. A thread writes one element.
//
// Prelude: THREADS; T; INTERLEAVED, if a pair is two neighbours, and not one column from each half.
// Generated: `params`. A View has an offset, and strides along the result's four axes.

@group(0) @binding(0) var<storage> x: array<T>;
@group(0) @binding(1) var<storage> cosines: array<T>;
@group(0) @binding(2) var<storage> sines: array<T>;
@group(0) @binding(3) var<storage, read_write> out: array<T>;

fn locate(view: View, row: vec3u, column: u32) -> u32 {
    return view.offset + dot(view.strides, vec4(row, column));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let shape = params.shape;
    let rows = id.x / shape.w;
    let row = vec3(rows / shape.z / shape.y, rows / shape.z % shape.y, rows % shape.z);
    if row.x >= shape.x {
        return;
    }
    let column = id.x % shape.w;
    var result = f32(x[locate(params.x, row, column)]);
    if column < 2 * params.pairs {
        let pair = select(column % params.pairs, column / 2, INTERLEAVED);
        let is_second = select(column >= params.pairs, column % 2 == 1, INTERLEAVED);
        let gap = select(params.pairs, 1, INTERLEAVED);
        let partner = f32(x[locate(params.x, row, select(column + gap, column - gap, is_second))]);
        let cosine = f32(cosines[locate(params.cosines, row, pair)]);
        let sine = f32(sines[locate(params.sines, row, pair)]);
        result = result * cosine + select(-partner, partner, is_second) * sine;
    }
    out[locate(params.out, row, column)] = T(result);
}
