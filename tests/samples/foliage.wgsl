// Leaves that are cut out of quads, clipped at the water's surface, and blended by two sources.
enable f16, clip_distances, dual_source_blending, primitive_index;

override cutoff = 0.5;

@group(0) @binding(0) var<uniform> camera: mat4x4f;
@group(0) @binding(1) var atlas: texture_2d_array<f32>;
@group(0) @binding(2) var smoothly: sampler;
@group(1) @binding(0) var<storage, read_write> drawn: array<atomic<u32>>;

struct Vertex {
    @builtin(position) @invariant position: vec4f,
    @builtin(clip_distances) above_water: array<f32, 1>,
    @location(0) @interpolate(perspective, centroid) uv: vec2f,
    @location(1) @interpolate(flat, either) layer: u32,
    @location(2) @interpolate(linear) tint: vec4h,
}

struct Blended {
    @location(0) @blend_src(0) color: vec4h,
    @location(0) @blend_src(1) coverage: vec4h,
    @builtin(frag_depth, greater) depth: f32,
    @builtin(sample_mask) mask: u32,
}

@vertex
fn place(@location(0) corner: vec3f, @location(1) tint: vec4h, @builtin(instance_index) leaf: u32) -> Vertex {
    return Vertex(camera * vec4f(corner, 1), array(corner.y), corner.xz, leaf % 4, tint);
}

fn cut_out(alpha: f32) {
    if alpha + fwidth(alpha) < cutoff {
        discard;
    }
}

@fragment
fn shade(
    @builtin(position) position: vec4f,
    @builtin(primitive_index) triangle: u32,
    @builtin(sample_mask) covered: u32,
    @location(0) @interpolate(perspective, centroid) uv: vec2f,
    @location(1) @interpolate(flat, either) layer: u32,
    @location(2) @interpolate(linear) tint: vec4h,
) -> Blended {
    let color = textureSample(atlas, smoothly, uv, layer);
    cut_out(color.a);
    atomicAdd(&drawn[triangle], 1);
    return Blended(vec4h(color) * tint, vec4h(f16(color.a)), position.z + dpdyFine(uv.y), covered);
}
