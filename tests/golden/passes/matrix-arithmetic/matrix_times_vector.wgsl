// passes: matrix-arithmetic
fn apply2x2(a: mat2x2f, b: vec2f) -> vec2f {
  let result = a * b;
  return result;
}

fn apply2x3(a: mat2x3f, b: vec2f) -> vec3f {
  let result = a * b;
  return result;
}

fn apply2x4(a: mat2x4f, b: vec2f) -> vec4f {
  let result = a * b;
  return result;
}

fn apply3x2(a: mat3x2f, b: vec3f) -> vec2f {
  let result = a * b;
  return result;
}

fn apply3x3(a: mat3x3f, b: vec3f) -> vec3f {
  let result = a * b;
  return result;
}

fn apply3x4(a: mat3x4f, b: vec3f) -> vec4f {
  let result = a * b;
  return result;
}

fn apply4x2(a: mat4x2f, b: vec4f) -> vec2f {
  let result = a * b;
  return result;
}

fn apply4x3(a: mat4x3f, b: vec4f) -> vec3f {
  let result = a * b;
  return result;
}

fn apply4x4(a: mat4x4f, b: vec4f) -> vec4f {
  let result = a * b;
  return result;
}
