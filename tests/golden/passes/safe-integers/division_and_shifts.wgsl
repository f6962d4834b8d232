// passes: safe-integers
fn signed(a: i32, b: i32) -> vec2i { return vec2(a / b, a % b); }
fn unsigned(a: vec2u, b: u32) -> vec2u { return a / b + a % b; }
fn known_divisors(a: i32) -> i32 { return a / 3 + a / -1; }
fn shifts(a: i32, b: u32) -> u32 { return u32((a << b) >> 4) >> b; }
fn floats(a: f32, b: f32) -> f32 { return a / b % b; }
