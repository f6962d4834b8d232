// For a team that is the whole workgroup. It does not matter how the driver deals threads to subgroups.
//
// Prelude: ONE_SUBGROUP, if the workgroup is known to be no more.

struct Seat {
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
}

var<workgroup> partial: array<Total, THREADS>;

fn across_subgroup(kind: i32, own: Total) -> Total {
    switch kind {
        case SUM: { return subgroupAdd(own); }
        case PRODUCT: { return subgroupMul(own); }
        case MAX: { return subgroupMax(own); }
        default: { return subgroupMin(own); }
    }
}

fn across_team(kind: i32, own: Total, seat: Seat) -> Total {
    let mine = across_subgroup(kind, own);
    if ONE_SUBGROUP {
        return mine;
    }
    if subgroupElect() {
        partial[seat.subgroup] = mine;
    }
    workgroupBarrier();
    var total = partial[0];
    for (var i = 1u; i < seat.subgroups; i++) {
        total = combine(kind, total, partial[i]);
    }
    workgroupBarrier();
    return total;
}
