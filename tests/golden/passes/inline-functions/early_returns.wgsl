// passes: inline-functions
fn classify(x: i32) -> i32 {
  if x < 0 { return -1; }
  if x < 100 {
    if x == 7 { return 7; }
  }
  return 1;
}

fn caller(x: i32) -> i32 { return classify(x) * 2; }
