// What attention.wgsl and attention_merge.wgsl share.

const LOWEST = -0x1.fffffep127f;

// A row's result from its sums. The total is 0 if it saw no key, and NaN if a score was NaN or +infinity.
fn normalized(sum: vec4f, total: f32) -> vec4f {
    let is_nan = (bitcast<u32>(total) & 0x7fffffffu) > 0x7f800000u;
    let stand_in = select(params.if_unseeing, params.if_nan, is_nan);
    return select(sum * (1 / total), vec4(stand_in), is_nan | (total == 0));
}
