// passes: stage-outputs
enable dual_source_blending;

struct Blended {
  @location(0) @blend_src(0) @interpolate(flat) color: vec4f,
  @location(0) @blend_src(1) factor: vec4f,
  @builtin(sample_mask) mask: u32,
}

@vertex
fn vs() -> @builtin(position) @invariant vec4f {
  return vec4f(1);
}

@fragment
fn fs(@builtin(front_facing) front: bool) -> Blended {
  if front {
    return Blended();
  }
  return Blended(vec4f(1), vec4f(0.5), 3);
}
