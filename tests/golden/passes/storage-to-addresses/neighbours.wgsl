// passes: optimize, storage-to-addresses

struct Params { row: u32 }
struct Point { weight: f32, place: vec2f }

var<immediate> params: Params;
@group(0) @binding(0) var<storage> values: array<f32>;
@group(0) @binding(1) var<storage, read_write> points: array<Point>;
@group(0) @binding(2) var<storage, read_write> count: atomic<u32>;

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3u) {
    // These two share a check. The third may not run, so it has its own.
    let sum = values[params.row + 1] + values[params.row - 1];
    if sum > 0 {
        points[id.x].place.y = values[params.row];
        atomicAdd(&count, 1);  // An atomic keeps its binding.
    }
}
