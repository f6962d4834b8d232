// How the kernels for GPUs read their factors.
//
// Prelude: A_ALONG_K and B_ALONG_K, where k is the axis along which the operand's wide loads would go.
// Generated: `quad_of_word`, which gives quad `i` of a wide word that no loader supplies.

const ALONG_K = vec2(A_ALONG_K, B_ALONG_K);

// Four lines at the steps `start + steps`. In a loop only `start` changes, so with no loader the
// index of a load takes one addition. `i` matters only where a word holds several quads.
fn quad_at(operand: u32, matrix: u32, lines: vec4u, start: u32, steps: vec4u, i: u32) -> vec4<T> {
    if operand == LOADED {
        return quad(operand, lines + along(operand, matrix, start + steps));
    }
    let fixed = lines + along(operand, matrix, steps);
    let moving = along(operand, matrix, vec4(start));
    let width = WIDTH[operand];
    if width == 1 {
        return quad(operand, fixed + moving);
    }
    return quad_of_word(operand, fixed.x / width + select(moving.x, start, ALONG_K[operand]) / width, i);
}
