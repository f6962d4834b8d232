// passes: single-entry-point:entry_point=second
override unused = 1;
@group(0) @binding(0) var<storage, read_write> a: u32;
@group(0) @binding(1) var<storage, read_write> b: u32;
@group(0) @binding(2) var<storage> mentioned: u32;

fn set_a() { a = 1; }
fn set_b() { b = 2; }

@compute @workgroup_size(1) fn first() { set_a(); }
@compute @workgroup_size(1) fn second() { set_b(); _ = &mentioned; }
@fragment fn shade() -> @location(0) vec4f { return vec4f(); }
