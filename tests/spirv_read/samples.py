"""GLSL that is both run and mutated."""

_LAYOUTS = """
    struct Part { vec3 where; float16_t small; uint8_t tiny; };
    struct All {
        float a; vec3 b; float c[3]; mat2 d; mat3x2 e; Part parts[2]; vec3 f[2]; mat2x3 g[2]; double h;
    };
    layout(LAYOUT, binding = 0) KIND In { All given; };
    layout(LAYOUT_OUT, binding = 1) buffer Out { All copy; float picks[6]; mat3x2 edited; };
    void main() {
        All all_ = given;
        copy = all_;
        uint one = gl_NumWorkGroups.x;
        picks = float[](given.c[one], given.e[2][one], given.e[one].x, given.g[one][0].z,
                        given.parts[one].where.y, (given.d * vec2(1, 10)).x);
        edited = given.e;
        edited[one] = vec2(-1, -2);
        edited[2][one] = -3;
    }"""


def layouts(layout, kind, output_layout):
    return _LAYOUTS.replace("LAYOUT_OUT", output_layout).replace("LAYOUT", layout).replace("KIND", kind)


SPECIALIZED = """
    layout(local_size_x_id = 0) in;
    layout(constant_id = 0) const uint WIDTH = 4;
    layout(constant_id = 1) const int TAPS = 2;
    layout(constant_id = 2) const bool TWICE = false;
    layout(constant_id = 3) const float GAIN = 1.5;
    layout(constant_id = 4) const uint STEP = 0;
    const uint CELLS = WIDTH * (TWICE ? 2u : 1u);
    layout(binding = 0) buffer Data { float data[]; };
    shared float tile[TAPS][CELLS];
    float total(float values[TAPS]) {
        float sum = 0.0;
        for (int t = 0; t < TAPS; t++) sum += values[t];
        return sum;
    }
    void main() {
        uint i = gl_LocalInvocationIndex;
        float own[TAPS];
        for (int t = 0; t < TAPS; t++) tile[t][i] = data[i] + t;
        barrier();
        for (int t = 0; t < TAPS; t++) own[t] = tile[t][gl_WorkGroupSize.x - 1u - i];
        if (TAPS > 5) own[TAPS + 1] = 0.0;  // Out of range, but never reached.
        data[i] = total(own) * GAIN + CELLS + (STEP == 0u ? 0u : i / STEP + WIDTH / STEP);
    }"""

IMAGES = """
    layout(local_size_x = 4, local_size_y = 2) in;
    layout(binding = 0) uniform sampler2D picture;
    layout(binding = 1) uniform utexture2DArray layers;
    layout(binding = 2) uniform sampler plain;
    layout(binding = 3, rgba32f) uniform image2D canvas;
    vec4 pick(sampler2D from, vec2 at) { return textureLodOffset(from, at, 0.0, ivec2(1, 0)); }
    void main() {
        ivec2 at = ivec2(gl_LocalInvocationID.xy);
        vec2 centre = (vec2(at) + 0.5) / imageSize(canvas);
        vec4 sum = imageLoad(canvas, at) + pick(picture, centre) + texelFetch(picture, at, 0).wzyx;
        sum += textureProjLod(picture, vec3(centre * 2.0, 2.0), 0.0);
        sum += textureGather(picture, centre + 0.1, 1);
        sum.x += texelFetch(usampler2DArray(layers, plain), ivec3(at, 1), 0).x;
        sum.yzw += textureSize(usampler2DArray(layers, plain), 0);
        imageStore(canvas, at, sum);
    }"""

MATRIX_PRODUCT = """
    layout(local_size_x_id = 0) in;
    layout(constant_id = 1) const uint M = 16; layout(constant_id = 2) const uint N = 16;
    layout(constant_id = 3) const uint K = 16;
    layout(binding = 0) readonly buffer A { float16_t a[]; };
    layout(binding = 1) readonly buffer B { float16_t b[]; };
    layout(binding = 2) buffer C { float16_t c[]; };
    #define Sum(T) coopmat<T, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
    Sum(float) sums[M / 8];
    void main() {
        coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> left;
        coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> right;
        coopMatLoad(left, a, 0, K, gl_CooperativeMatrixLayoutRowMajor);
        coopMatLoad(right, b, 0, K, gl_CooperativeMatrixLayoutColumnMajor);
        sums[0] = coopMatMulAdd(left, right, Sum(float)(1.0));
        for (int i = 0; i < sums[0].length(); i++) sums[0][i] = max(sums[0][i], 0.0);
        sums[0] = -(sums[0] * 2.0 + sums[0]) / Sum(float)(3.0);
        coopMatStore(Sum(float16_t)(sums[0]), c, 0, N, gl_CooperativeMatrixLayoutRowMajor);
    }"""

ODDS_AND_ENDS = """
    layout(binding = 0) volatile buffer Data { uint counter; int signed_; float f[]; };
    shared uint word;
    void main() {
        uint high, low; int exponent;
        umulExtended(atomicAdd(counter, 1u), atomicCompSwap(word, 1u, 2u), high, low);
        memoryBarrier(); barrier(); subgroupBarrier();
        uvec4 ballot = subgroupBallot(isnan(f[0])) & gl_SubgroupLtMask;
        counter = uaddCarry(high, subgroupClusteredAdd(low, 2u), low) + subgroupBallotFindLSB(ballot);
        atomicMax(signed_, int(subgroupBallotBitCount(ballot)) % int(int8_t(subgroupQuadSwapVertical(high))));
        mat3 m = inverse(outerProduct(vec3(f[1]), vec3(frexp(f[2], exponent), f.length(), normalize(f[3]))));
        f[4] = ldexp(mod(m[high].y, 2.0), bitfieldExtract(exponent, 1, 2)) + (m[0].zx + m[1].xy)[low];
    }"""

VERTEX = """
    layout(location = 0) in vec3 corner;
    layout(location = 1) in mat2 turn;
    layout(location = 0) out Varyings { noperspective vec2 uv; flat int id; float weights[2]; } next;
    invariant gl_Position;
    void main() {
        next.uv = turn * corner.xy;
        next.id = gl_VertexIndex - gl_BaseVertex;
        next.weights = float[](1.0, 2.0);
        gl_PointSize = 4.0;
        if (gl_InstanceIndex > 0) return;
        gl_Position = vec4(corner, 1.0);
    }"""

FRAGMENT = """
    layout(location = 0) centroid in vec2 uv;
    layout(location = 1) flat in int id;
    layout(location = 0, index = 0) out vec4 colour;
    layout(location = 0, index = 1) out vec4 blend;
    layout(depth_less) out float gl_FragDepth;
    layout(binding = 0) uniform sampler2DShadow shadows;
    layout(binding = 1) uniform sampler2DArray pictures;
    float lit(sampler2DShadow map) { if (id < 0) discard; return textureProj(map, vec4(uv, 0.5, 2.0)); }
    void main() {
        colour = texture(pictures, vec3(uv, id), 1.0) * lit(shadows) + fwidth(gl_FragCoord);
        blend = textureGrad(pictures, vec3(uv, 0), uv, uv) + textureGather(shadows, uv, 0.5);
        gl_FragDepth = gl_FrontFacing ? 0.0 : textureQueryLevels(pictures);
        gl_SampleMask[0] = gl_SampleMaskIn[0] & 1;
    }"""
