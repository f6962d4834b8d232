// passes: bound-wide-shifts
diagnostic(off, shaderir.portability);

fn f(w: i64, x: i32, n: u32) -> i64 { return (w << n) + (w >> 3) + i64(x << n); }
