// passes: matrix-arithmetic
fn update(m: ptr<function, mat2x3f>, v: ptr<function, vec2f>, other: mat2x3f, square: mat2x2f) {
  *m += other;
  *m -= other;
  *m *= 2.0;
  *m *= square;
  *v *= square;
}
