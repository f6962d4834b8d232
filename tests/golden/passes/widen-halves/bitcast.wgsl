// passes: widen-halves
enable f16;
fn bits(x: vec2h) -> u32 { return bitcast<u32>(x); }
