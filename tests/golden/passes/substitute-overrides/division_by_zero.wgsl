// passes: substitute-overrides
override divisor = 0;
fn divide(x: i32) -> i32 { return x / divisor; }
