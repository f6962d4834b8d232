// passes: promote-variables
fn bump(p: ptr<function, i32>) { *p += 1; }

fn stays_in_memory(i: u32) -> i32 {
  var passed = 1;
  bump(&passed);
  var indexed: array<i32, 2>;
  indexed[i] = 2;
  return passed + indexed[0];
}
