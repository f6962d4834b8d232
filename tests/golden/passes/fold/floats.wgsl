// passes: fold
fn exact(x: f32) -> f32 { return -(-(x * 1 - 0)) + -0.0f; }
fn signed_zero(x: f32) -> f32 { return x + 0; }
fn not_a_number(x: f32, y: f32) -> bool { return !(x * 0 < y - y); }
fn not_reassociated(x: f32) -> f32 { return (x + 1) + 2; }
fn all_ones_is_not_the_identity(v: vec2f) -> vec2f { return v * mat2x2f(1, 1, 1, 1); }
