// passes: optimize
// emit: wgsl
@group(0) @binding(0) var<storage, read_write> n: array<u32, 16>;

@compute @workgroup_size(1)
fn main() {
    let count = n[0] % 8;
    var sum = 0u;
    for (var i = 0u; i < count; i++) { sum += n[i]; }
    var odd = 0u;
    for (var i = 0u; i < count; i++) {
        if n[i] % 2 == 0 { continue; }
        odd += n[i];
    }
    var a = 1u;
    var b = 2u;
    while a < count * 9 {
        let old = a;
        a = b;
        b = old + b;
    }
    var x = n[1];
    var y = n[2];
    var rounds = 0u;
    loop {
        let swapped = x;
        x = y;
        y = swapped;
        continuing {
            rounds++;
            break if rounds > count;
        }
    }
    var grade: u32;
    if sum < 10 { grade = n[3]; } else if sum < 20 { grade = n[4]; } else if sum < 30 { grade = n[5]; } else { grade = n[6]; }
    switch count {
        case 1, 2: { grade += 1; }
        case 3, default: { if odd > 4 { break; } grade *= 2; }
    }
    n[8] = sum;
    n[9] = odd;
    n[10] = a;
    n[11] = x - y;
    n[12] = grade;
}
