// passes:
// emit: wgsl
@group(0) @binding(0) var image: texture_2d_array<f32>;
@group(0) @binding(1) var shadow: texture_depth_cube;
@group(0) @binding(2) var counts: texture_storage_1d<r32uint, read_write>;
@group(0) @binding(3) var video: texture_external;
@group(1) @binding(0) var linear: sampler;
@group(1) @binding(1) var nearer: sampler_comparison;

fn red(t: texture_2d_array<f32>, s: sampler, uv: vec2f) -> vec4f {
    return textureGather(0, t, s, uv, 1u, vec2(-1, 2));
}

@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let uv = vec2f(id.xy) / 4;
    _ = video;
    let chosen = image;
    let lit = red(chosen, linear, uv) * textureSampleCompareLevel(shadow, nearer, vec3(uv, 1), 0.5);
    textureStore(counts, id.x, textureLoad(counts, id.x) + vec4u(lit * 100));
}
