// passes: split-variables:max_elements=4
fn f(i: u32, large: array<f32, 5>) -> f32 {
  var dynamic: array<f32, 4>;
  dynamic[i] = 1;
  var vector: vec4f;
  vector[i] = 1;
  var copied: array<f32, 5>;
  copied = large;
  return dynamic[0] + vector.x + copied[0];
}
