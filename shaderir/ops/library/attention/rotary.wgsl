// Turns each pair of a head's columns by its own angle. A thread writes one pair.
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
    let pairs = (shape.w + 1) / 2;
    let rows = id.x / pairs;
    let matrices = rows / shape.z;
    let batch = matrices / shape.y;
    if batch >= shape.x {
        return;
    }
    let row = vec3(batch, matrices - batch * shape.y, rows - matrices * shape.z);
    let pair = id.x - rows * pairs;
    let turns = pair < params.turned_pairs;
    // The columns that are kept go in pairs of neighbours, of which the last may be one column twice.
    let neighbours = min(2 * pair + vec2u(0, 1), vec2(shape.w - 1));
    let columns = select(neighbours, pair + vec2(0, params.turned_pairs), turns & !INTERLEAVED);
    var value = vec2(f32(x[locate(params.x, row, columns.x)]), f32(x[locate(params.x, row, columns.y)]));
    if turns {
        let cosine = f32(cosines[locate(params.cosines, row, pair)]);
        let sine = f32(sines[locate(params.sines, row, pair)]);
        value = value * cosine + vec2(-value.y, value.x) * sine;
    }
    out[locate(params.out, row, columns.x)] = T(value.x);
    out[locate(params.out, row, columns.y)] = T(value.y);
}
