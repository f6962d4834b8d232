// passes: builtin-polyfills
fn floats(x: vec2f, low: vec2f, high: vec2f) -> f32 {
  return dot(saturate(x), smoothstep(low, high, clamp(x, low, high)));
}
fn integers(a: vec3u, b: bool) -> bool { return all(b) & any(dot(abs(a), a) > 1); }
