// passes:
// emit: wgsl
@group(0) @binding(0) var<storage, read_write> n: array<i32, 16>;
var<private> calls: i32;

fn bump() -> i32 { calls += 1; n[0] += calls; return calls; }
fn twice(x: i32) -> i32 { return 2 * x; }
fn both(a: bool, b: bool) -> bool { return a & b; }
fn nudge(p: ptr<function, vec2i>) { (*p).x++; (*p)[n[1] & 1] *= 3; }

@compute @workgroup_size(1)
fn main() {
    let a = n[0];
    let b = n[1];
    n[2] = ((a * b) + (a - (b - 1))) * (-(-a));
    n[3] = ((a + 1) << 2u) | (a & b) | (a ^ (b ^ 5));
    n[4] = i32(((a < b) == (b > 3)) && ((a == 1) || (b == 2)) && !(a == b));
    n[5] = i32(both((a < b), (b > a))) + i32(a < (b >> 1u));
    n[6] = n[6] + twice(n[7]);
    n[7] = n[0] + bump() + n[0];
    n[bump() & 7] += bump();
    n[8] = i32(a > 0 && bump() > 0);
    n[9] = i32(a > 0 || n[0] + bump() > 0);
    var v = vec2(a, b);
    nudge(&v);
    let p = &n[10];
    *p -= v.x + v.yx[a & 1];
    _ = twice(a);
}
