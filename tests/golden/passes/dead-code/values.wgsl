// passes: dead-code
// setup: promote-variables
fn f(n: u32, c: bool) -> u32 {
  var used = 0u;
  var only_feeds_itself = 1u;
  for (var i = 0u; i < n; i++) {
    used += i;
    if c { only_feeds_itself *= 3; }
  }
  for (var idle = 0u; idle < n; idle++) {}
  return used;
}
