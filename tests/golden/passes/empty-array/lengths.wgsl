// passes: empty-array:binding=1

struct Counted { total: u32, items: array<u32> }

@group(0) @binding(0) var<storage, read_write> out: array<u32>;
@group(0) @binding(1) var<storage> counted: Counted;

@compute @workgroup_size(1)
fn main() {
    let items = &counted.items;
    out[0] = arrayLength(items) + arrayLength(&out);
}
