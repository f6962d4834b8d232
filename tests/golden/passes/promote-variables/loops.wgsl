// passes: promote-variables
fn sum(n: u32) -> u32 {
  var total = 0u;
  var i = 0u;
  loop {
    var step: u32;  // Zero in every round.
    if i == 3 { step = 2; continue; }
    total += i;
    continuing {
      i += step + 1;
      break if i >= n;
    }
  }
  return total;
}
