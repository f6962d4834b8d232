// passes: simplify-control-flow
// setup: promote-variables
fn f(x: i32) -> i32 {
  var y = 1;
  if true { y = 2; }
  switch y + 1 {
    case 3: {
      if x > 0 { break; }
      y = x;
    }
    default: { return 0; }
  }
  if true { return y; }
  return x;
}
