// passes: builtin-inputs
struct Ids {
  @builtin(global_invocation_id) global: vec3u,
  @builtin(workgroup_index) group: u32,
}
@group(0) @binding(0) var<storage, read_write> out: array<u32>;

@compute @workgroup_size(4, 2)
fn main(ids: Ids, @builtin(global_invocation_index) i: u32, @builtin(local_invocation_id) unused: vec3u) {
  out[i] = ids.global.x + ids.group;
}
