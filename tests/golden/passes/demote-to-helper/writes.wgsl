// passes: demote-to-helper
// The derivative still runs after the discard, and so does the store to a variable of the invocation's own.
@group(0) @binding(0) var<storage, read_write> count: atomic<u32>;
@group(0) @binding(1) var<storage, read_write> slopes: array<f32>;
var<private> slope: f32;

fn cut_out(alpha: f32) {
  if alpha < 0.5 {
    discard;
  }
}

@fragment
fn fs(@location(0) alpha: f32) -> @location(0) f32 {
  cut_out(alpha);
  slope = dpdx(alpha);
  slopes[atomicAdd(&count, 1)] = slope;
  while !atomicCompareExchangeWeak(&count, 0, 1).exchanged {}
  return slope;
}
