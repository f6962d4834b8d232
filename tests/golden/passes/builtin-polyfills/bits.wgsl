// passes: builtin-polyfills
fn counts(x: i32) -> i32 { return countLeadingZeros(x) + countTrailingZeros(x); }
fn fields(x: i32, offset: u32, count: u32) -> i32 {
  return insertBits(x, extractBits(x, offset, count), offset, count);
}
fn bytes(a: u32, b: u32) -> u32 { return pack4xI8Clamp(unpack4xI8(a)) + dot4U8Packed(a, b); }
