// Reports that a value does not fit in 32 bits, if any of the flags is set.
//
// Prelude:    THREADS to a workgroup.
// Generated:  `params`.

const TOO_LARGE = 2u;

@group(0) @binding(0) var<storage, read_write> fault: array<atomic<u32>, 4>;
@group(0) @binding(1) var<storage> flags: array<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < params.count && flags[params.start + id.x] != 0 {
        atomicStore(&fault[0], TOO_LARGE);
    }
}
