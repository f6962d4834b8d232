// Softmax along the middle axis of a contiguous (outer, length, inner) array, and the reductions
// from which it is put together for very long rows.
//
// Prelude: THREADS to a workgroup; TEAM, the threads that share a row, a power of two;
//          Source and Result, which are scalars or vec4s, as are the units of `params`;
//          ALONG, if a vec4 is part of one row, and not an element from each of four;
//          SUM, which chooses what `reduce` does.
// Generated: Lanes, `decay`, and `params`, whose `rows` is outer * inner.

@group(0) @binding(0) var<storage, read> source: array<Source>;
@group(0) @binding(1) var<storage, read_write> out: array<Result>;
var<workgroup> partial: array<Lanes, THREADS>;

const LOWEST = Lanes(-0x1.fffffep127f);

fn combine(a: Lanes, b: Lanes, sum: bool) -> Lanes {
    return select(max(a, b), a + b, sum);
}

// The sum or the maximum of the team's values, for each of its threads.
fn across_team(own: Lanes, thread: u32, sum: bool) -> Lanes {
    var value = own;
    if ALONG {
        let v = vec4f(own);
        value = combine(combine(Lanes(v.x), Lanes(v.y), sum), combine(Lanes(v.z), Lanes(v.w), sum), sum);
    }
    if TEAM == 1 {
        return value;
    }
    partial[thread] = value;
    for (var reach = TEAM / 2u; reach > 0; reach /= 2) {
        workgroupBarrier();
        if thread % TEAM < reach {
            partial[thread] = combine(partial[thread], partial[thread + reach], sum);
        }
    }
    workgroupBarrier();
    let total = partial[thread - thread % TEAM];
    workgroupBarrier();
    return total;
}

@compute @workgroup_size(THREADS)
fn softmax(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let row = group.x * (THREADS / TEAM) + thread / TEAM;
    let start = row / params.inner * params.inner * params.length + row % params.inner;
    // Teams past the last row do no work, but must reach the barriers.
    let end = start + select(0u, params.length * params.inner, row < params.rows);
    let first = start + thread % TEAM * params.inner;
    let stride = TEAM * params.inner;

    var largest = LOWEST;
    for (var i = first; i < end; i += stride) {
        largest = max(largest, Lanes(source[params.source_offset + i]));
    }
    largest = across_team(largest, thread, false);

    var total = Lanes(0);
    for (var i = first; i < end; i += stride) {
        total += decay(Lanes(source[params.source_offset + i]) - largest);
    }
    total = across_team(total, thread, true);

    for (var i = first; i < end; i += stride) {
        out[params.out_offset + i] = Result(decay(Lanes(source[params.source_offset + i]) - largest) / total);
    }
}

// A workgroup reduces segment x of row y to one element.
@compute @workgroup_size(THREADS)
fn reduce(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let row = params.source_offset + group.y * params.length;
    let end = min((group.x + 1) * params.segment, params.length);
    var value = select(LOWEST, Lanes(0), SUM);
    for (var i = group.x * params.segment + thread; i < end; i += THREADS) {
        value = combine(value, Lanes(source[row + i]), SUM);
    }
    value = across_team(value, thread, SUM);
    if thread == 0 {
        out[params.out_offset + group.y * groups.x + group.x] = Result(value);
    }
}
