// passes: matrix-arithmetic
fn others(m: mat2x2f, v: vec2f, s: f32, i: vec2i) -> vec2f {
  return transpose(m)[0] * s + v * v - s * determinant(m) + vec2f(i);
}
