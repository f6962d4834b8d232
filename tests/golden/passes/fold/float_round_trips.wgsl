// passes: fold, dead-code
enable f16;
fn by_way_of_a_wider_type(h: f16) -> f16 { return f16(f32(h)); }
fn vector(h: vec2h) -> vec2h { return vec2h(vec2f(h)); }
fn matrix(h: mat2x2h) -> mat2x2h { return mat2x2h(mat2x2f(h)); }
fn rounds(x: f32) -> f32 { return f32(f16(x)); }
fn truncates(x: f32) -> f32 { return f32(i32(x)); }
