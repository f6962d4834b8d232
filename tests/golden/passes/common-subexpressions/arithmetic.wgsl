// passes: common-subexpressions
fn f(a: i32, b: i32, c: bool) -> i32 {
  if c { return (a + b) * (b + a) - (a - b); }
  return (a - b) * (b - a);
}

fn matrices(m: mat2x2f, n: mat2x2f) -> mat2x2f { return m * n + n * m + m * n; }
