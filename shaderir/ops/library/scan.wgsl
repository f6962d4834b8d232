// Running sums, in place, along the middle axis of a contiguous (outer, length, inner) array.
//
// A thread takes one segment of that axis. For a longer axis `segment_totals` adds up each segment, those
// totals get running sums of their own, and `carried_sums` starts each segment from there.
//
// Prelude: THREADS to a workgroup; SEGMENT, the elements of a segment; T; TILED, which needs an `inner` of 1.
//          The workgroup's segments then pass through `tile`, so that on a GPU loads and stores coalesce.
// Generated: `params`.

@group(0) @binding(0) var<storage, read_write> values: array<T>;
@group(0) @binding(1) var<storage, read_write> totals: array<T>;  // One for each thread.

// A gap after each segment spreads the threads over the memory banks.
var<workgroup> tile: array<T, select(1, THREADS * (SEGMENT + 1), TILED)>;

struct Ids {
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) local: u32,
}

// The places of the thread's first element, and of the one after its last.
fn span(thread: u32) -> vec2u {
    let segments = (params.length + SEGMENT - 1) / SEGMENT;
    let line = thread / params.inner;
    let first = line % segments * SEGMENT;
    let origin = params.values_offset + line / segments * params.length * params.inner + thread % params.inner;
    return origin + vec2u(first, min(first + SEGMENT, params.length)) * params.inner;
}

fn slot(place: u32, start: u32) -> u32 {
    return place - start + (place - start) / SEGMENT;
}

// Returns the total of the thread's segment. With `stores`, it writes the running sums on top of `carried`.
fn scan(ids: Ids, stores: bool, carried: T) -> T {
    let first = ids.group.x * THREADS;
    let start = span(first).x;
    let end = span(min(first + THREADS, params.threads) - 1).y;
    if TILED {
        for (var i = start + ids.local; i < end; i += THREADS) {
            tile[slot(i, start)] = values[i];
        }
        workgroupBarrier();
    }
    let places = select(vec2u(), span(first + ids.local), first + ids.local < params.threads);
    var sum = T(0);
    for (var i = places.x; i < places.y; i += params.inner) {
        let earlier = sum;
        if TILED { sum += tile[slot(i, start)]; } else { sum += values[i]; }
        if stores {
            let result = carried + select(sum, earlier, params.exclusive != 0);
            if TILED { tile[slot(i, start)] = result; } else { values[i] = result; }
        }
    }
    if TILED {
        workgroupBarrier();
        for (var i = start + ids.local; stores && i < end; i += THREADS) {
            values[i] = tile[slot(i, start)];
        }
    }
    return sum;
}

@compute @workgroup_size(THREADS)
fn running_sums(ids: Ids) {
    _ = scan(ids, true, 0);
}

@compute @workgroup_size(THREADS)
fn carried_sums(ids: Ids) {
    let thread = min(ids.group.x * THREADS + ids.local, params.threads - 1);
    _ = scan(ids, true, totals[params.totals_offset + thread]);
}

@compute @workgroup_size(THREADS)
fn segment_totals(ids: Ids) {
    let thread = ids.group.x * THREADS + ids.local;
    let sum = scan(ids, false, 0);
    if thread < params.threads {
        totals[params.totals_offset + thread] = sum;
    }
}
