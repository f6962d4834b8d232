// passes: matrix-arithmetic
fn apply2x2(a: vec2f, b: mat2x2f) -> vec2f {
  let result = a * b;
  return result;
}

fn apply2x3(a: vec3f, b: mat2x3f) -> vec2f {
  let result = a * b;
  return result;
}

fn apply2x4(a: vec4f, b: mat2x4f) -> vec2f {
  let result = a * b;
  return result;
}

fn apply3x2(a: vec2f, b: mat3x2f) -> vec3f {
  let result = a * b;
  return result;
}

fn apply3x3(a: vec3f, b: mat3x3f) -> vec3f {
  let result = a * b;
  return result;
}

fn apply3x4(a: vec4f, b: mat3x4f) -> vec3f {
  let result = a * b;
  return result;
}

fn apply4x2(a: vec2f, b: mat4x2f) -> vec4f {
  let result = a * b;
  return result;
}

fn apply4x3(a: vec3f, b: mat4x3f) -> vec4f {
  let result = a * b;
  return result;
}

fn apply4x4(a: vec4f, b: mat4x4f) -> vec4f {
  let result = a * b;
  return result;
}
