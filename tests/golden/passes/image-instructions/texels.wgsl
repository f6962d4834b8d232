// passes: image-instructions
fn load(layers: texture_2d_array<f32>, depth: texture_depth_multisampled_2d, video: texture_external) -> vec4f {
  return textureLoad(layers, vec2i(1, 2), 3u, 4) + textureLoad(video, vec2(5)) + textureLoad(depth, vec2(6), 3);
}

fn increment(counts: texture_storage_2d_array<r32uint, read_write>, at: vec2u, layer: u32) {
  textureStore(counts, at, layer, textureLoad(counts, at, layer) + 1);
}

fn store_narrow(packed: texture_storage_1d<rgb10a2uint, write>, bytes: texture_storage_1d<r8sint, write>, v: vec4i) {
  textureStore(packed, 0, vec4u(v));
  textureStore(bytes, 0, v);
}
