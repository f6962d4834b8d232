// passes: promote-variables
fn choose(c: bool, k: i32) -> i32 {
  var x: i32;
  var untouched = 7;
  if c { x = 1; } else { var local = k; local += 1; x = local; }
  switch k {
    case 0: { x *= 2; }
    default: {}
  }
  return x + untouched;
}
