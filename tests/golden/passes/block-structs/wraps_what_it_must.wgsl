// passes: block-structs
struct Item { value: f32 }
struct Params { count: u32 }
@group(0) @binding(0) var<storage, read_write> items: array<Item>;
@group(0) @binding(1) var<uniform> also_an_element: Item;
@group(0) @binding(2) var<uniform> params: Params;

fn fill() { items[arrayLength(&items) - params.count] = also_an_element; }
