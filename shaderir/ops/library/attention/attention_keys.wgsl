// Which keys a query sees. Query i stands at the position of key i + `shift`.
//
// Prelude: BANDED, if a query sees only keys near its own position; COUNTED, if `key_count` reads a length.
// Generated: `key_count` and `params`.

struct Keys {
    begin: i32,
    end: i32,
    shift: i32,
}

// The keys that any of a head's queries from `first` to `last` can see.
fn keys_for(head: vec4u, first: u32, last: u32) -> Keys {
    let count = key_count(head);
    var keys = Keys(0, min(count, i32(params.keys)), params.shift + select(0, count, COUNTED));
    if BANDED {
        keys.begin = max(i32(first) + keys.shift - params.before, 0);
        keys.end = min(keys.end, i32(last) + keys.shift + params.after + 1);
    }
    return keys;
}
