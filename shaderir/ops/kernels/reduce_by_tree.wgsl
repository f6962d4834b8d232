// A team's values meet in workgroup memory, in halves.

struct Seat {
    @builtin(local_invocation_index) thread: u32,
}

var<workgroup> partial: array<Total, THREADS>;

fn across_team(kind: i32, own: Total, seat: Seat) -> Total {
    const SPACING = select(THREADS / TEAM, 1u, ALONG);  // From one member to the next.
    let thread = seat.thread;
    let member = thread / SPACING % TEAM;
    partial[thread] = own;
    for (var reach = TEAM / 2u; reach > 0; reach /= 2) {
        workgroupBarrier();
        if member < reach {
            partial[thread] = combine(kind, partial[thread], partial[thread + reach * SPACING]);
        }
    }
    workgroupBarrier();
    let total = partial[thread - member * SPACING];
    workgroupBarrier();
    return total;
}
