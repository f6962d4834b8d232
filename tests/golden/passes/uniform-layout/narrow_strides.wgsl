// passes: uniform-layout
enable f16;
struct Narrow { scale: f16, bias: f16, frame: mat3x2f, weights: array<f32, 3> }
@group(0) @binding(0) var<uniform> narrow: Narrow;
@group(0) @binding(1) var<uniform> wide: mat2x4f;

fn read(i: i32) -> f32 {
  let weights = narrow.weights;
  return f32(narrow.bias) + narrow.frame[i].y + narrow.frame[1].x + weights[i] + wide[i].x;
}
