// passes: inline-functions
fn find(p: ptr<function, array<i32, 4>>) -> i32 {
  for (var i = 0; i < 4; i++) {
    switch p[i] {
      case 5: { return i; }
      default: {}
    }
  }
  return -1;
}

fn caller() -> i32 {
  var values = array(3, 4, 5, 6);
  return find(&values);
}
