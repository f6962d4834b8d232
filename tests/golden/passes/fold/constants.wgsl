// passes: fold
fn wraps() -> i32 { let most = 2147483647; return most + 1; }
fn by_zero() -> vec2i { let zero = 0; return vec2i(7 / zero, 7 % zero); }
fn wide_shift() -> u32 { let count = 33u; return 1u << count; }
fn saturates() -> i32 { let large = 1e20; return i32(large); }
fn builtin() -> f32 { let v = vec2f(3, 4); return length(v.yx); }
fn not_finite() -> vec2f {
  let zero = 0.0;
  let bits = 0x7fc00000u;
  return vec2f(1 / zero, bitcast<f32>(bits));
}
fn out_of_range() -> i32 { let i = 2; return array(1, 2)[i]; }
