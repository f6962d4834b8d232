// passes: matrix-arithmetic
fn product2x2_by_2(a: mat2x2f, b: mat2x2f) -> mat2x2f {
  let result = a * b;
  return result;
}

fn product2x2_by_3(a: mat3x2f, b: mat2x3f) -> mat2x2f {
  let result = a * b;
  return result;
}

fn product2x2_by_4(a: mat4x2f, b: mat2x4f) -> mat2x2f {
  let result = a * b;
  return result;
}

fn product2x3_by_2(a: mat2x3f, b: mat2x2f) -> mat2x3f {
  let result = a * b;
  return result;
}

fn product2x3_by_3(a: mat3x3f, b: mat2x3f) -> mat2x3f {
  let result = a * b;
  return result;
}

fn product2x3_by_4(a: mat4x3f, b: mat2x4f) -> mat2x3f {
  let result = a * b;
  return result;
}

fn product2x4_by_2(a: mat2x4f, b: mat2x2f) -> mat2x4f {
  let result = a * b;
  return result;
}

fn product2x4_by_3(a: mat3x4f, b: mat2x3f) -> mat2x4f {
  let result = a * b;
  return result;
}

fn product2x4_by_4(a: mat4x4f, b: mat2x4f) -> mat2x4f {
  let result = a * b;
  return result;
}

fn product3x2_by_2(a: mat2x2f, b: mat3x2f) -> mat3x2f {
  let result = a * b;
  return result;
}

fn product3x2_by_3(a: mat3x2f, b: mat3x3f) -> mat3x2f {
  let result = a * b;
  return result;
}

fn product3x2_by_4(a: mat4x2f, b: mat3x4f) -> mat3x2f {
  let result = a * b;
  return result;
}

fn product3x3_by_2(a: mat2x3f, b: mat3x2f) -> mat3x3f {
  let result = a * b;
  return result;
}

fn product3x3_by_3(a: mat3x3f, b: mat3x3f) -> mat3x3f {
  let result = a * b;
  return result;
}

fn product3x3_by_4(a: mat4x3f, b: mat3x4f) -> mat3x3f {
  let result = a * b;
  return result;
}

fn product3x4_by_2(a: mat2x4f, b: mat3x2f) -> mat3x4f {
  let result = a * b;
  return result;
}

fn product3x4_by_3(a: mat3x4f, b: mat3x3f) -> mat3x4f {
  let result = a * b;
  return result;
}

fn product3x4_by_4(a: mat4x4f, b: mat3x4f) -> mat3x4f {
  let result = a * b;
  return result;
}

fn product4x2_by_2(a: mat2x2f, b: mat4x2f) -> mat4x2f {
  let result = a * b;
  return result;
}

fn product4x2_by_3(a: mat3x2f, b: mat4x3f) -> mat4x2f {
  let result = a * b;
  return result;
}

fn product4x2_by_4(a: mat4x2f, b: mat4x4f) -> mat4x2f {
  let result = a * b;
  return result;
}

fn product4x3_by_2(a: mat2x3f, b: mat4x2f) -> mat4x3f {
  let result = a * b;
  return result;
}

fn product4x3_by_3(a: mat3x3f, b: mat4x3f) -> mat4x3f {
  let result = a * b;
  return result;
}

fn product4x3_by_4(a: mat4x3f, b: mat4x4f) -> mat4x3f {
  let result = a * b;
  return result;
}

fn product4x4_by_2(a: mat2x4f, b: mat4x2f) -> mat4x4f {
  let result = a * b;
  return result;
}

fn product4x4_by_3(a: mat3x4f, b: mat4x3f) -> mat4x4f {
  let result = a * b;
  return result;
}

fn product4x4_by_4(a: mat4x4f, b: mat4x4f) -> mat4x4f {
  let result = a * b;
  return result;
}
