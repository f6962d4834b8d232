// passes: unroll-loops:unroll_budget=10
// setup: promote-variables, fold, simplify-control-flow
fn f(v: vec3f, n: u32) -> f32 {
  var sum = 0.0;
  for (var indexes = 0u; indexes < 3; indexes++) { sum += v[indexes]; }
  for (var too_long = 0u; too_long < 3; too_long++) { sum *= sum; }
  for (var unknown = 0u; unknown < n; unknown++) { sum += v[unknown]; }
  return sum;
}
