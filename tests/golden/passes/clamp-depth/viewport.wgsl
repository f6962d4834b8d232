// setup: stage-outputs
// passes: clamp-depth:max_depth=0.5
@fragment
fn fs(@location(0) depth: f32) -> @builtin(frag_depth, greater) f32 {
  return depth;
}
