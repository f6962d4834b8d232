// Folds the rows of a tensor, once or several times, and writes a value for each row or for each element.
//
// A team of threads shares a row. A workgroup takes THREADS / TEAM rows, and its `y` chooses a segment of them.
//
// Prelude:    THREADS; TEAM, a power of two; ALONG, if a row's items are nearer in memory than rows are;
//             Total, the type of the folds; WIDTH, the elements of an item; Totals, WIDTH of Total; Out;
//             ACROSS, if an item has one element of each of WIDTH rows. A team is then one thread.
// Generated:  `params`, the operands, `locate_row`, `locate_item`, Total's LOWEST and HIGHEST values, and
//             `work`, which has a loop for each pass.
// One of reduce_by_subgroups.wgsl and reduce_by_tree.wgsl supplies `across_team`.

@group(0) @binding(0) var<storage, read_write> out: array<Out>;

const SUM = 0;
const PRODUCT = 1;
const MAX = 2;
const MIN = 3;

fn neutral(kind: i32) -> Total {
    return select(select(Total(kind == PRODUCT), Total(LOWEST), kind == MAX), Total(HIGHEST), kind == MIN);
}

fn combine(kind: i32, a: Total, b: Total) -> Total {
    return select(select(a + b, a * b, kind == PRODUCT), select(max(a, b), min(a, b), kind == MIN), kind >= MAX);
}

fn combine_items(kind: i32, a: Totals, b: Totals) -> Totals {
    return select(select(a + b, a * b, kind == PRODUCT), select(max(a, b), min(a, b), kind == MIN), kind >= MAX);
}

// The fold of all that the team's threads hold, for each of them.
fn finish(kind: i32, own: Totals, seat: Seat) -> Totals {
    if ACROSS {
        return own;
    }
    let v = vec4<Total>(own);
    let folded = select(combine(kind, combine(kind, v.x, v.y), combine(kind, v.z, v.w)), v.x, WIDTH == 1);
    if TEAM == 1 {
        return Totals(folded);
    }
    return Totals(across_team(kind, folded, seat));
}

// One thread's part of a row: every TEAM-th item from `first` to `end`.
struct Share {
    row: Places,
    first: u32,
    end: u32,
    stores_total: bool,
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, seat: Seat) {
    const ROWS = THREADS / TEAM;
    // Neighbouring threads read neighbouring memory, so that on a GPU their loads coalesce.
    let member = select(seat.thread / ROWS, seat.thread % TEAM, ALONG);
    let row = group.x * ROWS + select(seat.thread % ROWS, seat.thread / TEAM, ALONG);
    var places = locate_row(params.start, row);
    places.out += group.y * params.segment_stride;

    // Teams past the last row do no work, but must reach the barriers.
    let exists = row < params.rows;
    let start = group.y * params.segment;
    let end = select(0u, min(start + params.segment, params.items), exists);
    work(Share(places, start + member, end, exists && member == 0), seat);
}
