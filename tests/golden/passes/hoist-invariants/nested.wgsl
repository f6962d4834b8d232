// passes: hoist-invariants
// setup: promote-variables, fold, simplify-control-flow
@group(0) @binding(0) var<uniform> size: vec2u;
@group(0) @binding(1) var<storage> input: array<u32>;
@group(0) @binding(2) var<storage, read_write> out: array<u32>;

fn f(k: u32) {
  for (var i = 0u; i < size.y; i++) {
    for (var j = 0u; j < size.x; j++) {
      // `input[k]` may be out of range when there are no rounds, and `out[0]` changes.
      out[i * size.x + j] = input[k] + out[0] + k * k;
      workgroupBarrier();
    }
  }
}
