// Turns counts that are on the device into the grid of an indirect dispatch. Vulkan leaves a grid past the
// device's limit undefined, so such a grid becomes an empty one, as it does in WebGPU.

struct Rule {
    per_workgroup: vec3u,  // How many of the counted things one workgroup holds.
    most: vec3u,
}

var<immediate> rule: Rule;
@group(0) @binding(0) var<storage> counts: array<u32>;
@group(0) @binding(1) var<storage, read_write> grid: vec3u;

@compute @workgroup_size(1)
fn indirect_grid() {
    var wanted = vec3u(1);
    for (var axis = 0u; axis < arrayLength(&counts); axis++) {
        wanted[axis] = counts[axis];
    }
    let groups = wanted / rule.per_workgroup + vec3u(wanted % rule.per_workgroup != vec3u());
    grid = select(vec3u(), groups, all(groups <= rule.most));
}
