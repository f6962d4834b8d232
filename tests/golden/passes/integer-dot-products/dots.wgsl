// passes: integer-dot-products
fn signed(a: u32, b: u32) -> i32 { return dot4I8Packed(a, b); }
fn unsigned(a: u32, b: u32) -> u32 { return dot4U8Packed(a, b); }
fn vectors(a: vec4i, b: vec4i) -> i32 { return dot(a, b); }
