// passes: conversions
enable shaderir_narrow_integers;
diagnostic(off, shaderir.portability);

fn resizing(b: u8, s: i16, w: u64) -> vec4i { return vec4(i32(b), i32(s), i32(w), i32(u32(b))); }
fn by_way_of_32_bits(b: i8) -> u8 { return u8(f32(b)); }
fn saturating(x: f64) -> i64 { return i64(x); }
