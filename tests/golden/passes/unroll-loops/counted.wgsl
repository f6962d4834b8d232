// passes: unroll-loops
// setup: promote-variables, fold, simplify-control-flow
fn f(x: f32) -> f32 {
  var y = x;
  for (var i = 6; i > 0; i -= 2) { y = y * f32(i); }
  var j = 0u;
  loop {
    y += 1;
    continuing { j++; break if j == 2; }
  }
  return y;
}
