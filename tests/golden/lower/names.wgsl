struct Body { position: vec3f, spin: mat2x2f }

fn names(bodies: ptr<function, array<Body, 2>>, i: u32, body: Body) -> f32 {
  let constant = 2.0;
  let fresh = body.spin[i].y * constant;
  let copy = fresh;
  let same = bodies;
  let position = &same[i].position;
  position.z = copy;
  let pair = (*position).zx;
  let both = i > 0 && i < 9;
  return (&(*bodies)[0]).spin[1][0] + vec3(pair, f32(both)).x + bitcast<f32>(i);
}
