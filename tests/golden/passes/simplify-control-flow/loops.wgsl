// passes: simplify-control-flow
// setup: promote-variables
fn once(x: i32) -> i32 {
  var y = x;
  loop { y *= 2; break; }
  return y;
}

fn fixed_parameter(n: i32) -> i32 {
  var same = n;
  for (var i = 0; i < n; i++) { same = n; }
  return same;
}

// WGSL refuses a loop that has no exit at all.
fn endless() { while true {} }
