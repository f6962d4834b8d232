// Running sums, in place, along the middle axis of a contiguous (outer, length, inner) array.
//
// A thread takes one segment of that axis. For a longer axis `segment_totals` adds up each segment, those
// totals get running sums of their own, and `carried_sums` starts each segment from there.
//
// Prelude: THREADS to a workgroup; SEGMENT, the elements of a segment; T.
// Generated: `params`.

@group(0) @binding(0) var<storage, read_write> values: array<T>;
@group(0) @binding(1) var<storage, read_write> totals: array<T>;  // One for each thread.

// The places of the thread's first element, and of the one after its last.
fn span(thread: u32) -> vec2u {
    let segments = (params.length + SEGMENT - 1) / SEGMENT;
    let line = thread / params.inner;
    let first = line % segments * SEGMENT;
    let origin = params.values_offset + line / segments * params.length * params.inner + thread % params.inner;
    return origin + vec2u(first, min(first + SEGMENT, params.length)) * params.inner;
}

fn accumulate(thread: u32, carried: T) {
    let places = span(thread);
    var sum = T(0);
    for (var i = places.x; i < places.y; i += params.inner) {
        let earlier = sum;
        sum += values[i];
        values[i] = carried + select(sum, earlier, params.exclusive != 0);
    }
}

@compute @workgroup_size(THREADS)
fn running_sums(@builtin(global_invocation_id) id: vec3u) {
    if id.x < params.threads {
        accumulate(id.x, 0);
    }
}

@compute @workgroup_size(THREADS)
fn carried_sums(@builtin(global_invocation_id) id: vec3u) {
    if id.x < params.threads {
        accumulate(id.x, totals[params.totals_offset + id.x]);
    }
}

@compute @workgroup_size(THREADS)
fn segment_totals(@builtin(global_invocation_id) id: vec3u) {
    if id.x < params.threads {
        let places = span(id.x);
        var sum = T(0);
        for (var i = places.x; i < places.y; i += params.inner) {
            sum += values[i];
        }
        totals[params.totals_offset + id.x] = sum;
    }
}
