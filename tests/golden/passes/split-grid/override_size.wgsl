// passes: split-grid

override width: u32;

@compute @workgroup_size(width)
fn main(@builtin(global_invocation_id) id: vec3u) { var x = id; }
