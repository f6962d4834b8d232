// passes: double-math
diagnostic(off, shaderir.portability);

fn series(x: f64) -> f64 { return exp2(x); }
fn untouched(x: f64, y: f32) -> f64 { return sqrt(x) + f64(exp2(y)); }
