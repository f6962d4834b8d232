// passes: stage-inputs
// Interpolation means nothing on a vertex input, nor @invariant on a fragment input. Unused inputs stay.
struct Varyings {
  @builtin(position) @invariant position: vec4f,
  @location(0) @interpolate(linear, centroid) uv: vec2f,
}

@vertex
fn vs(@builtin(vertex_index) index: u32, @location(3) @interpolate(flat) uv: vec2f) -> Varyings {
  return Varyings(vec4f(f32(index)), uv);
}

@fragment
fn fs(in: Varyings, @builtin(sample_mask) mask: u32, @builtin(sample_index) unused: u32) -> @location(0) f32 {
  return in.uv.x * f32(mask);
}
