// What the matmul kernels share: where elements lie, and how they are read and written.
//
// Prelude: AElement and BElement are the types in memory, which become T as they are loaded. Acc and
// Out are the types of the sums and the result. AWord and BWord are an element, or a vec4 of them where
// the operand can be read four at a time; A_WIDTH and B_WIDTH say which. A wider word is a vec4u of
// bits. OutWord likewise holds OUT_WIDTH results; `store` needs that to be 1. RANK counts the batch axes.
//
// An element's index is `locate_lines` of its row or column plus `along` of its k, and `word` reads it.
// Kernels find elements in no other way, for one factor, LOADED, may come through a loader (plan/loader.py).
// The loader's `map_lines` and `map_steps` then change the two parts of the index, and its `load` is `word`.
//
// Generated: `word`; `mad`; `finish`, which applies the epilogue; and `params`, with m, n, k, the count
// and shape of the matrices, and a View of each tensor. A View is the tensor's offset and its strides along
// `row`, `column`, `depth` and each `batch` axis, with 0 for an axis that it lacks.

const A = 0u;
const B = 1u;
const WIDTH = vec2u(A_WIDTH, B_WIDTH);
const QUAD = vec4u(0, 1, 2, 3);

@group(0) @binding(0) var<storage> a: array<AWord>;
@group(0) @binding(1) var<storage> b: array<BWord>;
@group(0) @binding(2) var<storage, read_write> c: array<OutWord>;

// The index of a tensor's element at k = 0.
fn locate(view: View, matrix: u32, row: u32, column: u32) -> u32 {
    var index = view.offset;
    var rest = matrix;
    for (var axis = RANK - 1; axis > 0; axis--) {
        index += rest % params.batch[axis] * view.batch[axis];
        rest /= params.batch[axis];
    }
    index += rest * view.batch[0];
    return index + row * view.row + column * view.column;
}

fn corner_of(operand: u32, matrix: u32) -> u32 {
    if operand == A {
        return locate(params.a, matrix, 0, 0);
    }
    return locate(params.b, matrix, 0, 0);
}

// Where four rows of A, or four columns of B, start. Those past the edge repeat the last one.
fn locate_lines(operand: u32, matrix: u32, lines: vec4u) -> vec4u {
    let last = select(params.m, params.n, operand == B) - 1;
    let stride = select(params.a.row, params.b.column, operand == B);
    let starts = corner_of(operand, matrix) + min(lines, vec4(last)) * stride;
    if operand == LOADED {
        return map_lines(starts);
    }
    return starts;
}

// How far four steps of k lie from the start of any line.
fn along(operand: u32, matrix: u32, ks: vec4u) -> vec4u {
    let offsets = ks * select(params.a.depth, params.b.depth, operand == B);
    if operand == LOADED {
        return map_steps(corner_of(operand, matrix), offsets);
    }
    return offsets;
}

fn element(operand: u32, index: u32) -> Acc {
    return Acc(word(operand, index)[index % WIDTH[operand]]);
}

// Four elements. Where the operand is wide, they are the word that holds the first.
fn quad(operand: u32, at: vec4u) -> vec4<T> {
    let first = word(operand, at.x);
    if WIDTH[operand] == 4 {
        return first;
    }
    return vec4(first.x, word(operand, at.y).x, word(operand, at.z).x, word(operand, at.w).x);
}

fn store(matrix: u32, row: u32, column: u32, sum: Acc) {
    if (row < params.m) & (column < params.n) {
        c[locate(params.c, matrix, row, column)] = OutWord(finish(sum, matrix, row, column));
    }
}
