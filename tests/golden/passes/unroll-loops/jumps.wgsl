// passes: unroll-loops
// setup: promote-variables, fold, simplify-control-flow
@group(0) @binding(0) var<storage, read_write> out: array<u32, 2>;

fn f(skip: u32, stop: u32) {
  for (var i = 0u; i < 2; i++) {
    if i == skip { continue; }
    if i == stop { break; }
    out[i] = 1;
  }
}
