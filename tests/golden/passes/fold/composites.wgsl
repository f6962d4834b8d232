// passes: fold
fn picked(a: vec2f, b: f32) -> vec2f { return vec2f(vec3f(a, b).z, vec3f(b, a).zyx[0]); }
fn rebuilt(v: vec3f) -> vec3f { return vec3f(v.x, v.y, v.z).zyx.zyx; }
fn element(a: vec2f, i: u32) -> f32 { return array(vec2f(), a)[1][i]; }
