// passes: sign-by-bits
fn f(v: vec2f, x: f32, i: i32) -> vec2f { return -v * abs(x) * f32(-abs(i)); }
