// passes: explicit-splats
fn vectors(v: vec3f, s: f32, c: bool) -> vec3f { return select(mix(v, vec3(s), s), 2 * v + s, c); }
fn matrices(a: f32, b: f32) -> mat2x2f { return mat2x2(a, b, b, a) * a; }
