// A loader for the matmul kernels: row r of the matrix is the patch of the image under the window's
// place r. The image is padded already, so an element's index is that of its place plus that of its tap.
//
// Prelude: Pixel and Pixels, the types of an element and of what one load reads;
// PLACE_AXES and TAP_AXES, the number of digits in a row's and in a column's number.

@group(0) @binding(10) var<storage> image: array<Pixels>;

// Takes numbers apart into digits, the fastest first, and gives each digit its stride.
fn strided(numbers: vec4u, axes: u32, lengths: vec4u, strides: vec4u) -> vec4u {
    var index = vec4u();
    var rest = numbers;
    for (var axis = 0u; axis + 1 < axes; axis++) {
        let above = rest / lengths[axis];
        index += (rest - above * lengths[axis]) * strides[axis];
        rest = above;
    }
    return index + rest * strides[axes - 1];
}

fn map_lines(starts: vec4u) -> vec4u {
    let patches = params.loader;
    let rows = patches.first_row + (starts >> vec4(patches.shift));
    return patches.offset + strided(rows, PLACE_AXES, patches.places, patches.place_strides);
}

fn map_steps(origin: u32, offsets: vec4u) -> vec4u {
    let patches = params.loader;
    let first_column = origin & ((1u << patches.shift) - 1);  // Not 0 where k is split.
    return strided(first_column + offsets, TAP_AXES, patches.taps, patches.tap_strides);
}

fn load(index: u32) -> vec4<Pixel> {
    return vec4<Pixel>(image[index / WIDTH[LOADED]]);
}
