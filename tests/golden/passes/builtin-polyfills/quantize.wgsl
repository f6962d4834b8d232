// passes: builtin-polyfills
fn f(v: vec2f) -> vec2f {
  return quantizeToF16(v) + quantizeToF16(v.x);
}
