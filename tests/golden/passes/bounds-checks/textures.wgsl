// passes: bounds-checks
fn load(t: texture_2d_array<f32>, at: vec2i, layer: u32, level: i32) -> vec4f {
  return textureLoad(t, at, layer, level);
}

fn first_level(t: texture_multisampled_2d<u32>, line: texture_1d<u32>, x: u32) -> vec4u {
  return textureLoad(t, vec2(0), x) + textureLoad(line, x, 0);
}

fn size(t: texture_cube<f32>, level: u32) -> vec2u {
  return textureDimensions(t) + textureDimensions(t, level);
}

fn store(t: texture_storage_2d_array<r32sint, write>, at: vec2i, layer: i32) {
  textureStore(t, at, layer, vec4(1));
}
