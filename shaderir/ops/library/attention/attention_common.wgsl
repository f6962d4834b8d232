// What the attention kernels share.
//
// A View in `params` has an offset, strides along (batch, head, group, row), and a `step` along its columns.

const LOWEST = -0x1.fffffep127f;

fn locate(view: View, at: vec4u) -> u32 {
    return view.offset + dot(view.strides, at);
}

// A row's result from its sums. The total is 0 if it saw no key, and NaN if a score was NaN or +infinity.
fn normalized(sum: vec4f, total: f32) -> vec4f {
    let is_nan = (bitcast<u32>(total) & 0x7fffffffu) > 0x7f800000u;
    let stand_in = select(params.if_unseeing, params.if_nan, is_nan);
    return select(sum * (1 / total), vec4(stand_in), is_nan | (total == 0));
}
