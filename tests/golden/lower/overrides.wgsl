override height = width * 2;
@id(7) override width: u32;
override guarded = width != 0 && 64 / width > 2;
var<workgroup> tile: array<f32, width * height>;
var<private> scale = vec2(f32(width), 1);

@compute @workgroup_size(width, height + 1)
fn main(@builtin(local_invocation_index) i: u32) {
  let area = width * height;
  _ = 1 / width;
  if guarded || i > height - 1 {
    tile[area - 1] = vec2(f32(height), 0)[i] * scale.x;
  }
}
