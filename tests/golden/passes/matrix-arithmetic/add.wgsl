// passes: matrix-arithmetic
fn add2x2(a: mat2x2f, b: mat2x2f) -> mat2x2f {
  let result = a + b;
  return result;
}

fn add2x3(a: mat2x3f, b: mat2x3f) -> mat2x3f {
  let result = a + b;
  return result;
}

fn add2x4(a: mat2x4f, b: mat2x4f) -> mat2x4f {
  let result = a + b;
  return result;
}

fn add3x2(a: mat3x2f, b: mat3x2f) -> mat3x2f {
  let result = a + b;
  return result;
}

fn add3x3(a: mat3x3f, b: mat3x3f) -> mat3x3f {
  let result = a + b;
  return result;
}

fn add3x4(a: mat3x4f, b: mat3x4f) -> mat3x4f {
  let result = a + b;
  return result;
}

fn add4x2(a: mat4x2f, b: mat4x2f) -> mat4x2f {
  let result = a + b;
  return result;
}

fn add4x3(a: mat4x3f, b: mat4x3f) -> mat4x3f {
  let result = a + b;
  return result;
}

fn add4x4(a: mat4x4f, b: mat4x4f) -> mat4x4f {
  let result = a + b;
  return result;
}
