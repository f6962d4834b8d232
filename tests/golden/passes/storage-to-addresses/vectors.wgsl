// passes: storage-to-addresses

@group(0) @binding(0) var<storage> source: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> out: array<vec2f>;

@compute @workgroup_size(8)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    // The first load is shared by all lanes. The second and the store move 64-bit words.
    out[lane] = source[group.x].xy + source[lane].zw;
}
