// Copies between two strided layouts of any rank.
//
// Prelude: RANK; THREADS to a workgroup; Item, which is one element or a vec4 of them.
// Generated: `params`, with the `count` of items, the two `offsets`, and `axes`, the last one first.
// Each axis has a `size` and two `strides`. In each pair the source comes first.

@group(0) @binding(1) var<storage, read> source: array<Item>;
@group(0) @binding(2) var<storage, read_write> out: array<Item>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= params.count {
        return;
    }
    var rest = id.x;
    var indices = params.offsets;
    for (var i = 0u; i < RANK; i++) {
        let axis = params.axes[i];
        let outer = rest / axis.size;
        indices += (rest - outer * axis.size) * axis.strides;
        rest = outer;
    }
    out[indices.y] = source[indices.x];
}
