// passes: pointer-arguments
struct Pair { first: f32, rest: array<f32, 4> }
@group(0) @binding(0) var<storage> data: array<Pair>;

fn read(p: ptr<storage, f32>) -> f32 { return *p; }
fn read_rest(pair: ptr<storage, Pair>, i: i32) -> f32 { return read(&pair.rest[i]); }
fn bump(p: ptr<function, f32>, by: f32) { *p += by; }

@compute @workgroup_size(1)
fn main(@builtin(local_invocation_index) i: u32) {
  var pair: Pair;
  var whole: f32;
  bump(&pair.rest[i], read_rest(&data[i], 1));
  bump(&pair.rest[2], read(&data[0].first));
  bump(&whole, 1);
}
