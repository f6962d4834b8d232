// passes: bit-widths
enable shaderir_narrow_integers;
diagnostic(off, shaderir.portability);

fn narrow(x: vec2<i8>) -> vec2<i8> { return reverseBits(firstLeadingBit(x)); }
fn wide(x: u64) -> u64 { return countOneBits(x) + countTrailingZeros(x); }
fn field(x: i16, offset: u32) -> i16 { return extractBits(x, offset, 4); }
fn untouched(x: u32) -> u32 { return countOneBits(x); }
