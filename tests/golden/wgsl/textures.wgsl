// passes:
@group(0) @binding(0) var image: texture_2d_array<f32>;
@group(0) @binding(1) var shadow: texture_depth_cube;
@group(0) @binding(2) var counts: texture_storage_1d<r8uint, read_write>;
@group(0) @binding(3) var video: texture_external;
@group(1) @binding(0) var linear: sampler;
@group(1) @binding(1) var nearer: sampler_comparison;

fn red(t: texture_2d_array<f32>, s: sampler, uv: vec2f) -> vec4f {
    return textureGather(0, t, s, uv, 1u, vec2(-1, 2));
}

@fragment
fn main(@location(0) uv: vec2f) -> @location(0) vec4f {
    _ = video;
    let chosen = image;
    let before = textureLoad(counts, 0);
    textureStore(counts, 0, before + 1);
    return red(chosen, linear, uv) * textureSampleCompare(shadow, nearer, uv.xyy, 0.5);
}
