// passes: optimize
// emit: wgsl
override divisor = 0u;
@group(0) @binding(0) var<storage, read_write> out: array<u32, 4>;

fn divide(x: u32, y: u32) -> u32 { return x / y; }

@compute @workgroup_size(1)
fn main() {
  // At run time a division by zero is allowed. As an override-expression it would fail the pipeline.
  out[0] = divide(out[0], divisor);
  out[1] += divisor;
}

@compute @workgroup_size(1)
fn checked() {
  out[2] /= divisor;
}
