// passes: optimize
// The discard stays, though its function gives nothing. A derivative is neither hoisted out of the loop, nor
// merged with one that other invocations take part in.
diagnostic(off, derivative_uniformity);

fn cut_out(alpha: f32) {
  if alpha < 0.5 {
    discard;
  }
}

@fragment
fn fs(@location(0) alpha: f32, @location(1) @interpolate(flat) rounds: u32) -> @location(0) f32 {
  var sum = dpdx(alpha);
  cut_out(alpha);
  for (var round = 0u; round < rounds; round++) {
    sum += dpdx(alpha) + alpha * alpha;
  }
  return sum;
}
