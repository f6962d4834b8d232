// passes: split-grid:binding=1

struct Ids {
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) lane: u32,
}

@group(0) @binding(0) var<storage, read_write> out: array<vec3u>;

@compute @workgroup_size(8, 2)
fn main(
    ids: Ids,
    @builtin(num_workgroups) count: vec3u,
    @builtin(workgroup_index) group_index: u32,
    @builtin(global_invocation_index) index: u32,
) {
    out[index] = ids.group + count + vec3(ids.lane, group_index, 0);
}
