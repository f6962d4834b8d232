// passes: matrix-arithmetic
fn scale2x2(a: mat2x2f, b: f32) -> mat2x2f {
  let result = a * b;
  return result;
}

fn scale2x3(a: mat2x3f, b: f32) -> mat2x3f {
  let result = a * b;
  return result;
}

fn scale2x4(a: mat2x4f, b: f32) -> mat2x4f {
  let result = a * b;
  return result;
}

fn scale3x2(a: mat3x2f, b: f32) -> mat3x2f {
  let result = a * b;
  return result;
}

fn scale3x3(a: mat3x3f, b: f32) -> mat3x3f {
  let result = a * b;
  return result;
}

fn scale3x4(a: mat3x4f, b: f32) -> mat3x4f {
  let result = a * b;
  return result;
}

fn scale4x2(a: mat4x2f, b: f32) -> mat4x2f {
  let result = a * b;
  return result;
}

fn scale4x3(a: mat4x3f, b: f32) -> mat4x3f {
  let result = a * b;
  return result;
}

fn scale4x4(a: mat4x4f, b: f32) -> mat4x4f {
  let result = a * b;
  return result;
}
