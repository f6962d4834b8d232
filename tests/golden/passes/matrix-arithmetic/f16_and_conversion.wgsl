// passes: matrix-arithmetic
enable f16;

fn narrow(wide: mat3x2f, half: mat3x2h) -> mat3x2f {
  let narrowed = mat3x2h(wide);
  return mat3x2f((narrowed + half) * 2h);
}
