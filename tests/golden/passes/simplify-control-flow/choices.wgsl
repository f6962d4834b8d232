// passes: simplify-control-flow
// setup: promote-variables
fn guard(c: bool, x: i32) -> i32 {
  var y: i32;
  if c { return 0; } else { y = x + 1; }
  if x > 5 { y = 5; }
  return y;
}
