fn branches(x: i32) -> i32 {
  if x < 0 {
    return -1;
  } else if x == 0 {
    return 0;
  } else {
    { return 1; }
  }
  return 2;
}

fn loops(n: u32) {
  for (var i = 0u; i < n; i++) {
    switch i {
      case 1, 2: { continue; }
      case 3, default: {}
    }
  }
  loop {
    let done = n > 4;
    continuing { break if done; }
  }
  loop {
    break;
    let never = n + 1;
    continuing { break if never > 0; }
  }
}
