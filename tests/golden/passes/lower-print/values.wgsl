// passes: lower-print
enable shaderir_print;

@group(0) @binding(0) var<storage> data: array<vec2f>;

@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) i: u32) {
    print(i == 0, data[i]);
}
