// passes: scalar-min-max
fn f(v: vec2f, x: f32, i: vec2i) -> vec2f { return clamp(v, vec2f(), vec2f(1)) + max(v, v.yx) * min(x, f32(max(i, i).x)); }
