// passes: remove-bounds-checks
// setup: bounds-checks, promote-variables, fold, simplify-control-flow, common-subexpressions
var<private> a: array<u32, 8>;

fn f(signed: i32, n: u32) {
  if signed < 8 { a[signed] = 0; }                 // It may be negative.
  if n + 1 < 8 { a[n] = 1; }                       // The sum may have wrapped.
  for (var i = 0u; i <= 8; i++) { a[i] = 2; }      // One too many.
  for (var i = 7u; i >= 0; i--) { a[i] = 3; }      // It wraps below zero.
}
