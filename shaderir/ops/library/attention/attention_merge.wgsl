// Joins what several workgroups of attention.wgsl found, each for its part of the keys. For each row and
// part, `parts` has the VALUE_SIZE weighted sums, the largest score and the sum of the weights.
//
// Prelude: THREADS, PARTS, VALUE_SIZE and Out. Generated: `decay` and `params`.

@group(0) @binding(0) var<storage> parts: array<f32>;
@group(0) @binding(1) var<storage, read_write> out: array<Out>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    const PITCH = VALUE_SIZE + 2;
    let at = vec4u(tile.z, tile.y, tile.x % params.group, tile.x / params.group);
    let start = locate(params.parts, at);
    var top = LOWEST;
    for (var part = 0u; part < PARTS; part++) {
        top = max(top, parts[start + part * PITCH + VALUE_SIZE]);
    }
    for (var column = thread; column < VALUE_SIZE; column += THREADS) {
        var sum = 0f;
        var total = 0f;
        for (var part = 0u; part < PARTS; part++) {
            let row = start + part * PITCH;
            let fade = decay(parts[row + VALUE_SIZE] - top);
            sum += fade * parts[row + column];
            total += fade * parts[row + VALUE_SIZE + 1];
        }
        out[locate(params.out, at) + column] = Out(normalized(vec4(sum), total).x);
    }
}
