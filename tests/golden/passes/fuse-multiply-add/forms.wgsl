// passes: fuse-multiply-add
fn fused(a: vec2f, b: f32, c: vec2f) -> vec2f { return c - (a * b + c) * (a * a - c); }
fn used_twice(a: f32, b: f32) -> f32 { let product = a * b; return (product + a) / product; }
fn integers(a: i32, b: i32) -> i32 { return a * b + a; }
fn matrices(m: mat2x2f, v: vec2f) -> vec2f { return m * v + v; }
