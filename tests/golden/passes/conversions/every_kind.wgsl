// passes: conversions
enable f16;

fn saturating(x: f32, h: vec2h) -> vec4u { return vec4(u32(x), u32(i32(x)), vec2u(h)); }
fn truth(x: vec2f, b: bool) -> vec2i { return vec2i(vec2<bool>(x)) * i32(b); }
fn direct(i: i32, h: f16) -> f32 { return f32(i) + f32(h); }
