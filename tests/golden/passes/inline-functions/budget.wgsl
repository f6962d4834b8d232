// passes: inline-functions:inline_budget=2
fn small(x: i32) -> i32 { return x + 1; }
fn large(x: i32) -> i32 { return (x + 1) * (x + 2); }
fn called_once(x: i32) -> i32 { return (x + 3) * (x + 4); }

fn caller(x: i32) -> i32 { return called_once(large(large(small(small(x))))); }
