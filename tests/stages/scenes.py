"""Small pictures, each of which depends on one group of the stages' features."""

from tests.stages.painter import BINDINGS, Scene

MARKS = "@group(0) @binding(0) var<storage, read_write> marks: array<atomic<u32>>;\n"
# A triangle with no symmetry, at three distances, so that a flipped axis or the wrong interpolation shows.
CORNERS = """
fn corner(index: u32) -> vec4f {
    let corners = array(vec4f(-0.9, -0.8, 0.1, 1), vec4f(2.9, -1.5, 1.5, 3), vec4f(-0.8, 1.9, 0.4, 2));
    return corners[index % 3];
}
fn mark(position: vec4f) -> u32 { return u32(position.y) * 16 + u32(position.x); }
"""
# Covers the picture, and gives it coordinates that change faster towards one corner.
FULL_SCREEN = """
struct Varyings { @builtin(position) position: vec4f, @location(0) uv: vec2f }
@vertex fn vs(@builtin(vertex_index) index: u32) -> Varyings {
    let uv = vec2f(f32(index & 1), f32(index >> 1)) * 2;
    let w = array(1.0, 3.0, 1.5)[index];
    return Varyings(vec4f(uv * 2 - 1, 0.5, 1) * w, uv * 3);
}
fn mark(position: vec4f) -> u32 { return u32(position.y) * 16 + u32(position.x); }
"""

INTERPOLATION = Scene(
    CORNERS
    + """
    struct Varyings {
        @builtin(position) @invariant position: vec4f,
        @location(0) perspective: f32,
        @location(5) @interpolate(linear) linear: f32,
        @location(2) @interpolate(flat) flat: f32,
        @location(3) @interpolate(flat, first) whole: vec2i,
    }
    @vertex fn vs(@builtin(vertex_index) index: u32, @location(0) given: vec4f) -> Varyings {
        return Varyings(corner(index), given.x, given.x, given.y, vec2i(given.zw));
    }
    struct Colours { @location(1) position: vec4f, @location(0) values: vec4f }
    @fragment fn fs(in: Varyings) -> Colours {
        return Colours(in.position, vec4f(in.perspective, in.linear, in.flat, f32(in.whole.x * in.whole.y)));
    }""",
    targets=2,
    attributes=[[0, 7, -3, 2], [1, 8, 4, 5], [4, 9, 6, 7]],
)

SAMPLING = Scene(
    CORNERS
    + """
    struct Varyings {
        @builtin(position) position: vec4f,
        @location(0) center: f32,
        @location(1) @interpolate(perspective, centroid) centroid: f32,
        @location(2) @interpolate(linear, centroid) linear: f32,
    }
    @vertex fn vs(@builtin(vertex_index) index: u32) -> Varyings {
        return Varyings(corner(index), f32(index), f32(index), f32(index));
    }
    struct Out { @location(0) colour: vec4f, @builtin(sample_mask) mask: u32 }
    @fragment fn fs(in: Varyings, @builtin(sample_mask) covered: u32) -> Out {
        let colour = vec4f(in.center, 16 * (in.centroid - in.center), in.linear, f32(covered));
        return Out(colour, u32(in.position.x));
    }""",
    samples=4,
)

EACH_SAMPLE = Scene(
    CORNERS
    + MARKS
    + """
    struct Varyings {
        @builtin(position) position: vec4f,
        @location(0) @interpolate(perspective, sample) value: f32,
    }
    @vertex fn vs(@builtin(vertex_index) index: u32) -> Varyings {
        return Varyings(corner(index), f32(index));
    }
    @fragment fn fs(in: Varyings, @builtin(sample_index) sample: u32) -> @location(0) vec4f {
        atomicOr(&marks[mark(in.position)], 1u << sample);
        return vec4f(in.value * f32(sample == 1), in.value * f32(sample == 2), f32(sample), 1);
    }""",
    samples=4,
)

# The discarded invocations must go on computing `later`, for their neighbours' derivatives.
DISCARD = Scene(
    FULL_SCREEN
    + MARKS
    + """
    fn cut_out(position: vec4f) {
        if (u32(position.x) + 2 * u32(position.y)) % 3 == 0 { discard; }
    }
    @fragment fn fs(in: Varyings) -> @location(0) vec4f {
        atomicAdd(&marks[mark(in.position)], 1);
        cut_out(in.position);
        let before = atomicAdd(&marks[mark(in.position)], 10);
        let later = in.uv.x * in.uv.y;
        let slopes = vec2f(dpdxFine(later), dpdyFine(later));
        if in.position.y > 12 { return vec4f(slopes, 0, 0); }
        return vec4f(slopes, f32(before), 1);
    }"""
)

DERIVATIVES = Scene(
    FULL_SCREEN
    + """
    struct Colours { @location(0) x: vec4f, @location(1) y: vec4f }
    @fragment fn fs(in: Varyings) -> Colours {
        let v = in.uv.x * in.uv.y * 8;
        return Colours(
            vec4f(dpdx(v), dpdxCoarse(v), dpdxFine(v), fwidth(in.uv).y + fwidthCoarse(v)),
            vec4f(dpdy(v), dpdyCoarse(v), dpdyFine(v), fwidthFine(v)),
        );
    }""",
    targets=2,
)

DEPTH = Scene(
    CORNERS
    + """
    struct Varyings { @builtin(position) position: vec4f, @location(0) @interpolate(flat) instance: u32 }
    @vertex fn vs(@builtin(vertex_index) index: u32, @builtin(instance_index) instance: u32) -> Varyings {
        return Varyings(corner(index ^ (instance & u32(index < 2))), instance);
    }
    struct Out { @builtin(frag_depth) depth: f32, @location(0) colour: vec4f }
    @fragment fn fs(in: Varyings, @builtin(front_facing) front: bool) -> Out {
        let depth = select(in.position.x, in.position.y, front) / 8 - 0.5;
        return Out(depth, vec4f(f32(in.instance), f32(front), in.position.z, 1));
    }""",
    instances=2,
)

_BY_SECOND_SOURCE = {"src_factor": "src1", "dst_factor": "one-minus-src1", "operation": "add"}
BLENDING = Scene(
    "enable dual_source_blending;"
    + FULL_SCREEN
    + """
    struct Out { @location(0) @blend_src(1) weight: vec4f, @location(0) @blend_src(0) colour: vec4f }
    @fragment fn fs(in: Varyings) -> Out { return Out(fract(in.uv).xyyx, vec4f(1, 2, 3, 4)); }""",
    blend={"color": _BY_SECOND_SOURCE, "alpha": _BY_SECOND_SOURCE},
)

CLIPPING = Scene(
    "enable clip_distances, primitive_index;"
    + CORNERS
    + """
    struct Out { @builtin(position) position: vec4f, @builtin(clip_distances) distances: array<f32, 2> }
    @vertex fn vs(@builtin(vertex_index) index: u32) -> Out {
        let position = corner(index) * select(vec4f(1), vec4f(-1, -1, 1, 1), index > 2);
        return Out(position, array(position.x + 0.5, 0.7 - position.y));
    }
    @fragment fn fs(@builtin(primitive_index) primitive: u32) -> @location(0) vec4f {
        return vec4f(f32(primitive) + 1);
    }""",
    vertices=6,
)

HALVES = Scene(
    "enable f16;"
    + CORNERS
    + """
    struct Varyings { @builtin(position) position: vec4f, @location(0) @interpolate(flat) colour: vec4h }
    @vertex fn vs(@builtin(vertex_index) index: u32, @location(0) colour: vec4h) -> Varyings {
        return Varyings(corner(index), colour * 2);
    }
    @fragment fn fs(in: Varyings) -> @location(0) vec4h { return in.colour + 1; }""",
    attributes=[[0.5, 1, 2, 3]] * 3,
)

POINTS = Scene(
    CORNERS
    + """
    @vertex fn vs(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f { return corner(index); }
    @fragment fn fs() -> @location(0) vec4f { return vec4f(1); }""",
    topology="point-list",
)

# Each call is one of the functions that only a fragment shader has, since they take derivatives.
_SAMPLES = {
    "sample": [
        "textureSample(image, smooth_sampler, uv)",
        "textureSample(image, smooth_sampler, uv, vec2(3, -2))",
        "textureSample(layers, smooth_sampler, uv, layer)",
        "textureSample(layers, smooth_sampler, uv, u32(layer), vec2(-8, 7))",
        "textureSample(cube, smooth_sampler, direction)",
        "textureSample(cubes, smooth_sampler, direction, layer % 2)",
        "textureSample(volume, smooth_sampler, direction)",
        "textureSample(volume, smooth_sampler, direction, vec3(1, -2, 3))",
        "textureSample(line, smooth_sampler, uv.x)",
        "vec4f(textureSample(depth, sharp_sampler, uv))",
        "vec4f(textureSample(depth, sharp_sampler, uv, vec2(1, 4)))",
        "vec4f(textureSample(depth_layers, sharp_sampler, uv, layer))",
        "vec4f(textureSample(depth_layers, sharp_sampler, uv, layer, vec2(-1, 2)))",
        "vec4f(textureSample(depth_cube, sharp_sampler, direction))",
        "vec4f(textureSample(depth_cubes, sharp_sampler, direction, layer % 2))",
    ],
    "sample_bias": [
        "textureSampleBias(image, smooth_sampler, uv, bias)",
        "textureSampleBias(image, smooth_sampler, uv, bias, vec2(3, -2))",
        "textureSampleBias(layers, smooth_sampler, uv, layer, bias)",
        "textureSampleBias(layers, smooth_sampler, uv, layer, -bias, vec2(-8, 7))",
        "textureSampleBias(cube, smooth_sampler, direction, bias)",
        "textureSampleBias(cubes, smooth_sampler, direction, layer % 2, bias)",
        "textureSampleBias(volume, smooth_sampler, direction, bias)",
        "textureSampleBias(volume, smooth_sampler, direction, bias * 100, vec3(1, -2, 3))",
    ],
    "sample_compare": [
        "vec4f(textureSampleCompare(depth, shadow_sampler, uv, limit))",
        "vec4f(textureSampleCompare(depth, shadow_sampler, uv, limit, vec2(3, -2)))",
        "vec4f(textureSampleCompare(depth_layers, shadow_sampler, uv, layer, limit))",
        "vec4f(textureSampleCompare(depth_layers, shadow_sampler, uv, u32(layer), limit, vec2(-1, 2)))",
        "vec4f(textureSampleCompare(depth_cube, shadow_sampler, direction, limit))",
        "vec4f(textureSampleCompare(depth_cubes, shadow_sampler, direction, layer % 2, limit))",
    ],
}


def _sum_of_samples(calls):
    """Each call has its own weight, so that two mistakes cannot cancel."""
    terms = " + ".join(f"{weight} * {call}" for weight, call in enumerate(calls, 1))
    return Scene(
        BINDINGS
        + FULL_SCREEN
        + f"""
        @fragment fn fs(in: Varyings) -> @location(0) vec4f {{
            let uv = in.uv;
            let direction = vec3f(uv - 1, 0.7 - uv.x * uv.y);
            let layer = i32(in.position.y) / 2;
            let bias = in.position.x / 8 - 1;
            let limit = in.position.x / 16;
            return {terms};
        }}"""
    )


# Coordinates that the discarded invocations compute decide their neighbours' mip level.
SAMPLE_AFTER_DISCARD = Scene(
    BINDINGS
    + FULL_SCREEN
    + """
    fn fetch(t: texture_2d<f32>, s: sampler, uv: vec2f) -> vec4f { return textureSample(t, s, uv * uv); }
    @fragment fn fs(in: Varyings) -> @location(0) vec4f {
        if fetch(image, smooth_sampler, in.uv.yx).a < 0.5 { discard; }
        textureStore(stamps, vec2u(in.position.xy), vec4u(7));
        return fetch(image, smooth_sampler, in.uv);
    }"""
)

SCENES = {name.lower(): scene for name, scene in list(globals().items()) if isinstance(scene, Scene)}
SCENES |= {name: _sum_of_samples(calls) for name, calls in _SAMPLES.items()}
