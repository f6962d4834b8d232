// passes: matrix-arithmetic
fn scale2x2(a: f32, b: mat2x2f) -> mat2x2f {
  let result = a * b;
  return result;
}

fn scale2x3(a: f32, b: mat2x3f) -> mat2x3f {
  let result = a * b;
  return result;
}

fn scale2x4(a: f32, b: mat2x4f) -> mat2x4f {
  let result = a * b;
  return result;
}

fn scale3x2(a: f32, b: mat3x2f) -> mat3x2f {
  let result = a * b;
  return result;
}

fn scale3x3(a: f32, b: mat3x3f) -> mat3x3f {
  let result = a * b;
  return result;
}

fn scale3x4(a: f32, b: mat3x4f) -> mat3x4f {
  let result = a * b;
  return result;
}

fn scale4x2(a: f32, b: mat4x2f) -> mat4x2f {
  let result = a * b;
  return result;
}

fn scale4x3(a: f32, b: mat4x3f) -> mat4x3f {
  let result = a * b;
  return result;
}

fn scale4x4(a: f32, b: mat4x4f) -> mat4x4f {
  let result = a * b;
  return result;
}
