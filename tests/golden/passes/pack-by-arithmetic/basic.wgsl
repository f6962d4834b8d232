// passes: pack-by-arithmetic
fn signed(w: u32) -> u32 { return pack4x8snorm(unpack4x8snorm(w)); }
fn unsigned(w: u32) -> u32 { return pack4x8unorm(unpack4x8unorm(w)) + pack2x16unorm(vec2f(f32(w))); }
