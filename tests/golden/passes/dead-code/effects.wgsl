// passes: dead-code
override scale = 2.0;
@group(0) @binding(0) var<storage> unread: array<f32>;
var<workgroup> count: atomic<u32>;
var<private> only_written: f32;

fn pure() -> f32 { return unread[0] * scale; }
fn waits() -> f32 { workgroupBarrier(); return 1; }

@compute @workgroup_size(8)
fn main() {
  only_written = pure() + waits();
  _ = atomicAdd(&count, 1);
  _ = atomicLoad(&count);
}
