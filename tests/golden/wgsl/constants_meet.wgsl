// passes: optimize
// emit: wgsl
override divisor = 0;
@group(0) @binding(0) var<storage, read_write> n: array<i32, 8>;
@group(0) @binding(1) var<storage, read_write> f: array<f32, 8>;

@compute @workgroup_size(1)
fn main() {
    let zero = 0;
    let wide = 40u;
    let nine = 9;
    let one = 1.0;
    let late = divisor;
    n[0] /= zero;
    n[1] <<= wide;
    n[2] = n[nine];
    n[3] = clamp(n[3], nine, zero);
    n[4] = extractBits(n[4], wide, 8);
    n[5] %= late;
    n[6] = 2147483647 + nine;
    f[0] = one / f32(zero);
    f[1] = exp(one * 1000);
    f[2] = 3.4028234663852886e38;
    f[3] = ldexp(f[3], nine * 100);
}
