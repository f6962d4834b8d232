// A loader for the matmul kernels: a matrix of codes, packed from the low bits up, which become
// (code - zero point) * scale as they are loaded. Each block of the matrix has one scale and zero point.
//
// Prelude: BITS to a code; SIGNED; BLOCK_ROWS and BLOCK_COLUMNS; Scale, the scales' type; HAS_ZEROS;
// Zero, which is u32 where zero points are PACKED_ZEROS as the codes are, and else their own type.

const PER_WORD = 32u / BITS;
// Flipping a signed code's top bit adds the same to it as to its zero point, and makes both unsigned.
const FLIP = u32(SIGNED) << (BITS - 1);

@group(0) @binding(10) var<storage> codes: array<u32>;
@group(0) @binding(11) var<storage> scales: array<Scale>;
@group(0) @binding(12) var<storage> zeros: array<Zero>;

// The four codes from `index` on, of those that `bits` holds.
fn unpacked(bits: u32, index: u32) -> vec4f {
    let fields = vec4(bits >> (index % PER_WORD * BITS)) >> (QUAD * BITS);
    return vec4f(vec4i((fields & vec4((1u << BITS) - 1)) ^ vec4(FLIP)));
}

// A block's zero point and scale. A placement is an offset, then the strides of rows and columns.
fn block(row: u32, column: u32) -> vec2f {
    let blocks = params.loader;
    let at = vec3(1, (blocks.first_row + row) / BLOCK_ROWS, column / BLOCK_COLUMNS);
    var zero = f32(blocks.usual_zero);
    if HAS_ZEROS && PACKED_ZEROS {
        let index = dot(at, blocks.zeros);
        zero = unpacked(u32(zeros[index / PER_WORD]), index).x;
    } else if HAS_ZEROS {
        zero = f32(zeros[dot(at, blocks.zeros)]);
    }
    return vec2(zero, f32(scales[dot(at, blocks.scales)]));
}

fn load(index: u32) -> vec4f {
    let blocks = params.loader;
    let row = index >> blocks.shift;
    let column = index & ((1u << blocks.shift) - WIDTH[LOADED]);
    let at = blocks.offset + row * blocks.pitch + column;
    let quad = unpacked(codes[at / PER_WORD], at);
    if WIDTH[LOADED] == 1 || BLOCK_COLUMNS % 4 == 0 {
        let shared_by_all = block(row, column);
        return (quad - shared_by_all.x) * shared_by_all.y;
    }
    var values: vec4f;
    for (var i = 0u; i < 4; i++) {
        let own = block(row, column + i);
        values[i] = (quad[i] - own.x) * own.y;
    }
    return values;
}
