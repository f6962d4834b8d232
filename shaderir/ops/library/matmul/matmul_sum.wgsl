// Ends a product whose K was split: adds up the k partial results that A holds for each element.
//
// Prelude: THREADS.

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let column = id.x % params.n;
    let row = id.x / params.n % params.m;
    let matrix = id.x / params.n / params.m;
    if matrix >= params.matrices {
        return;
    }
    let first = locate(params.a, matrix, row, column);
    var sum = Acc();
    for (var k = 0u; k < params.k; k++) {
        sum += a[first + k * params.a.depth];
    }
    store(matrix, row, column, sum);
}
