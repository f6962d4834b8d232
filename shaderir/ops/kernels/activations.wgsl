// Functions of floats that stay accurate over the whole range and pass NaN on, as NumPy's do.
//
// Prelude: Lanes, which is f32 or vec4f, and LaneBits, which is u32 or vec4u.
//
// A shader takes only the functions that it needs: each is one paragraph, below those that it calls.

// Drivers may fold `x != x` away and drop a NaN in min, max and exp, so this looks at the bits.
fn keep_nan(x: Lanes, result: Lanes) -> Lanes {
    return select(result, x, (bitcast<LaneBits>(x) & LaneBits(0x7fffffff)) > LaneBits(0x7f800000));
}

fn maximum(a: Lanes, b: Lanes) -> Lanes {
    return keep_nan(a, keep_nan(b, max(a, b)));
}

fn minimum(a: Lanes, b: Lanes) -> Lanes {
    return keep_nan(a, keep_nan(b, min(a, b)));
}

fn relu(x: Lanes) -> Lanes {
    return keep_nan(x, max(x, Lanes(0)));
}

// exp(x) for x <= 0.
fn decay(x: Lanes) -> Lanes {
    return keep_nan(x, select(exp(x), Lanes(0), x < Lanes(-104)));
}

fn sigmoid(x: Lanes) -> Lanes {
    let e = decay(-abs(x));
    return select(Lanes(1), e, x < Lanes(0)) / (1 + e);
}

// The builtin overflows for large arguments on some drivers, and cancels for small ones on most.
fn stable_tanh(x: Lanes) -> Lanes {
    let e = decay(-2 * abs(x));
    let far = select(1 - e, e - 1, x < Lanes(0)) / (1 + e);
    let s = x * x;
    let near = x * (1 + s * (-1.0 / 3 + s * (2.0 / 15 + s * (-17.0 / 315 + s * (62.0 / 2835)))));
    return keep_nan(x, select(far, near, abs(x) < Lanes(0.25)));
}

// x times the normal distribution function. Its tail erfc(z) / 2 is t * exp(p(t - 1/2) - z * z) with
// t = 2 / (2 + z), where p is a least-squares fit for z up to 14, with an error under 1e-7.
fn gelu(x: Lanes) -> Lanes {
    let z = min(abs(x) * inverseSqrt(2.0), Lanes(14));
    let t = 2 / (2 + z);
    let u = t - 0.5;
    let high = 0.278943596 + u * (0.112535233 + u * (-0.263307691 + u * (-0.0481198801 + u * 0.167353137)));
    let p = -1.36494126 + u * (1.34528498 + u * (0.189371888 + u * (-0.375031296 + u * (-0.157912876 + u * high))));
    let tail = t * decay(p - z * z);
    return x * select(1 - tail, tail, x < Lanes(0));
}

// (1 + tanh(y)) / 2 is sigmoid(2 * y), which does not cancel for negative y.
fn gelu_tanh(x: Lanes) -> Lanes {
    const SCALE = 2 * sqrt(2 / radians(180.0));
    return x * sigmoid(SCALE * x * (1 + 0.044715 * x * x));
}
