// For a product whose loader, if it has one, takes the factor's indices as they are.

fn map_lines(starts: vec4u) -> vec4u {
    return starts;
}

fn map_steps(origin: u32, offsets: vec4u) -> vec4u {
    return offsets;
}
