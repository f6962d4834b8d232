// passes: legalize
@group(0) @binding(0) var<storage, read_write> points: array<vec3f>;
@group(0) @binding(1) var<uniform> rotation: mat3x3f;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  points[id.x] = rotation * points[id.x] + f32(id.x / id.y);
}
