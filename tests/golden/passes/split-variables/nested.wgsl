// passes: split-variables
struct Body { position: vec3f, masses: array<f32, 1000> }

fn f(m: mat2x2f, i: u32) -> f32 {
  var body: Body;
  body.position.y = 2;
  let mass = &body.masses[900];
  *mass = 3;
  var copy = m;
  copy[1] = vec2f(body.position[i]);
  return determinant(copy) * *mass;
}
