// passes: widen-halves
enable f16;
@group(0) @binding(0) var<storage> x: array<f16>;
@group(0) @binding(1) var<storage, read_write> y: array<vec2h>;
var<workgroup> kept: array<f16, 2>;

@compute @workgroup_size(2)
fn main(@builtin(local_invocation_index) i: u32) {
    kept[i] = x[i] * 3;
    workgroupBarrier();
    y[i] = vec2(select(kept[0], 0.5h, i == 0), f16(f32(kept[1]) / 7));
}
