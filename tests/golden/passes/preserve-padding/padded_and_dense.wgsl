// passes: preserve-padding
struct Padded { frame: mat2x3f, weight: f32 }
struct Dense { position: vec3f, weight: f32 }
@group(0) @binding(0) var<storage, read_write> padded: array<Padded, 4>;
@group(0) @binding(1) var<storage, read_write> dense: array<Dense, 4>;
var<private> local: Padded;

fn clear() {
  padded = array<Padded, 4>();
  dense = array<Dense, 4>();
  local = Padded();
}
