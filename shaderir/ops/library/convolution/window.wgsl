// Slides a window over each channel by itself: depthwise convolution and pooling. A thread makes RUN
// neighbouring results, which share their loads once the loops are unrolled.
//
// Prelude:    MODE; THREADS; RUN; X, the type of `x` and `weight`; FLOAT, if that is one; LOWEST, the key
//             of its least value; Own, the type of a result before the epilogue; Out; the Z, Y and X of
//             TAPS, STRIDE and DILATION; DEEP, if there is more than one place along z;
//             BY_CHANNEL, where a workgroup stays within one channel.
// Generated:  `finish`, which applies the epilogue; `params`.
//
// A vec3 of coordinates or lengths has the axes in the order of memory: z, y, x.

const WEIGHTED = 0;
const MEAN = 1;
const LARGEST = 2;
const PLACE_OF_LARGEST = 3;

const STRIDE = vec3i(STRIDE_Z, STRIDE_Y, STRIDE_X);
const DILATION = vec3i(DILATION_Z, DILATION_Y, DILATION_X);

@group(0) @binding(0) var<storage> x: array<X>;
@group(0) @binding(1) var<storage> weight: array<X>;
@group(0) @binding(2) var<storage, read_write> out: array<Out>;

// `plane` is an image and a channel.
fn locate(view: View, plane: vec2u, at: vec3i) -> u32 {
    let start = view.offset + plane.x * view.image + plane.y * view.channel;
    return start + u32(at.x) * view.z + u32(at.y) * view.y + u32(at.z) * view.x;
}

fn within(at: vec3i, start: vec3u, lengths: vec3u) -> bool {
    return all(vec3u(at) - start < lengths);
}

// Turns a float's bits into an integer of the same order, and back.
fn ordered(bits: i32) -> i32 {
    return bits ^ ((bits >> 31) & 0x7fffffff);
}

// Values are compared as integers, with NaN above all, because drivers drop a NaN in `max`.
fn key_of(value: X) -> i32 {
    if !FLOAT {
        return i32(value);
    }
    let bits = bitcast<i32>(f32(value));
    return select(ordered(bits), 0x7fffffff, (bits & 0x7fffffff) > 0x7f800000);
}

struct Gathered {
    sum: f32,
    count: f32,
    largest: i32,
    place: i32,
}

fn gathered(so_far: Gathered, plane: vec2u, at: vec3i, factor: f32) -> Gathered {
    let inside = within(at, vec3u(), params.lengths);
    let value = x[select(0, locate(params.x, plane, at), inside)];
    let key = select(LOWEST, key_of(value), inside);
    let wins = inside & ((key > so_far.largest) | (so_far.place < 0));
    return Gathered(
        fma(select(0, f32(value), inside), factor, so_far.sum),
        so_far.count + f32(within(at, params.counted_start, params.counted)),
        max(so_far.largest, key),
        select(so_far.place, i32(locate(params.numbering, plane, at)), wins),
    );
}

fn result(window: Gathered) -> Own {
    if MODE == WEIGHTED {
        return Own(window.sum);
    }
    if MODE == MEAN {
        return Own(window.sum / max(window.count, 1));
    }
    if MODE == PLACE_OF_LARGEST {
        return Own(window.place);
    }
    return select(Own(window.largest), Own(bitcast<f32>(ordered(window.largest))), FLOAT);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    let places = params.places;
    let runs = (places.z + RUN - 1) / RUN;
    let row = id.x / runs;
    var first = vec3u(0, row, (id.x - row * runs) * RUN);
    var plane = group.zy;
    if !BY_CHANNEL {
        plane.y = row / (places.x * places.y);
        first.y -= plane.y * places.x * places.y;
    }
    if (first.y >= places.x * places.y) | (plane.y >= params.channels) {
        return;
    }
    if DEEP {
        first = vec3(first.y / places.y, first.y % places.y, first.z);
    }

    var windows: array<Gathered, RUN>;
    for (var i = 0; i < RUN; i++) {
        windows[i] = Gathered(0, 0, LOWEST, -1);
    }
    let corner = vec3i(first) * STRIDE - vec3i(params.before);
    for (var z = 0; z < TAPS_Z; z++) {
        for (var y = 0; y < TAPS_Y; y++) {
            for (var t = 0; t < TAPS_X; t++) {
                let tap = vec3(z, y, t);
                var factor = 1f;
                if MODE == WEIGHTED {
                    factor = f32(weight[locate(params.weight, plane, tap)]);
                }
                for (var i = 0; i < RUN; i++) {
                    let at = corner + (tap * DILATION + vec3(0, 0, i * STRIDE_X));
                    windows[i] = gathered(windows[i], plane, at, factor);
                }
            }
        }
    }
    for (var i = 0; i < RUN; i++) {
        let at = vec3i(first) + vec3(0, 0, i);
        if u32(at.z) < places.z {
            out[locate(params.out, plane, at)] = finish(result(windows[i]), plane, at);
        }
    }
}
