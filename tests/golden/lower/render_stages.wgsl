@vertex
fn corner(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
  return vec4(f32(index));
}

@fragment
fn shade(@location(0) @interpolate(flat) level: i32) -> @location(0) vec4f {
  if level == 0 {
    discard;
  }
  return vec4f(1);
}
