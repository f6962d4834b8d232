// passes: fold
fn neutral(x: u32) -> u32 { return ((((0 + x) * 1) | 0) >> 0) & 0xffffffff; }
fn absorbed(x: i32) -> i32 { return x * 0 + (x ^ x) + x % 1; }
fn gathered(x: i32) -> i32 { return (x + 1) + 2; }
fn powers_of_two(x: u32, y: i32) -> vec3u { return vec3u(x / 8, x % 8, u32(y / 8)); }
fn tests(x: i32, y: i32) -> bool { return select(false, !(x < y), x == x); }
fn casts(x: i32) -> i32 { return i32(bitcast<u32>(x)) + i32(f32(x)); }
