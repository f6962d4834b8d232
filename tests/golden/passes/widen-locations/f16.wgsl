// setup: stage-inputs, stage-outputs
// passes: widen-locations
enable f16;

@fragment
fn fs(@location(0) color: vec4h, @location(1) gain: f32) -> @location(0) vec4h {
  return color * f16(gain);
}
