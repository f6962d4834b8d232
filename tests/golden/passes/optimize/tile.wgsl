// passes: optimize
@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> c: array<vec4f>;

fn accumulate(sums: ptr<function, array<vec4f, 2>>, k: u32) {
  for (var i = 0u; i < 2; i++) { sums[i] = fma(vec4f(a[k * 2 + i]), b[k], sums[i]); }
}

@compute @workgroup_size(1)
fn main() {
  var sums: array<vec4f, 2>;
  for (var k = 0u; k < arrayLength(&b); k++) { accumulate(&sums, k); }
  for (var i = 0u; i < 2; i++) { c[i] = sums[i]; }
}
