// passes: substitute-overrides
override width = 8u;
override height = width / 2;
override divide = false;
override zero = 0u;
var<private> start = width + 1;
var<workgroup> tile: array<f32, width * height>;

@compute @workgroup_size(width, height)
fn main() {
  if divide && width / zero > 1 {
    tile[start] = f32(height);
  }
}
