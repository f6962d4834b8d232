// passes: image-instructions
fn colour(t: texture_2d_array<f32>, s: sampler, uv: vec2f, layer: i32, bias: f32) -> vec4f {
  let biased = textureSampleBias(t, s, uv, layer, bias, vec2(1, -1));
  let stretched = textureSampleGrad(t, s, uv, layer, uv, -uv);
  return biased + stretched + textureGather(2, t, s, uv, layer);
}

fn depth(t: texture_depth_2d, s: sampler, nearer: sampler_comparison, uv: vec2f, level: u32) -> vec4f {
  let plain = textureSample(t, s, uv) + textureSampleLevel(t, s, uv, level);
  let compared = textureSampleCompare(t, nearer, uv, 0.5) + textureSampleCompareLevel(t, nearer, uv, 0.5);
  return textureGather(t, s, uv) * plain + textureGatherCompare(t, nearer, uv, 0.5) * compared;
}

fn frame(video: texture_external, s: sampler, uv: vec2f) -> vec4f {
  return textureSampleBaseClampToEdge(video, s, uv);
}
