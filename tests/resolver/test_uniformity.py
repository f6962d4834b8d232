from pathlib import Path

import pytest

import shaderir
from shaderir.testing import check_golden

PRELUDE = """enable subgroups; enable chromium_experimental_subgroup_matrix;
@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage, read_write> data: array<u32>;
var<workgroup> flags: array<u32, 2>;
var<workgroup> count: atomic<u32>;
var<private> own: u32;
fn sync() { workgroupBarrier(); }
fn sync_if(a: u32, unused: u32) { if a > 0 { sync(); } }
fn sync_if_pointee(p: ptr<function, u32>) { if *p > 0 { sync(); } }
fn first(a: u32, b: u32) -> u32 { return a; }
fn get_own() -> u32 { return own; }
fn put(p: ptr<function, u32>, a: u32) { *p = a; }
fn spoil(p: ptr<function, u32>) -> u32 { *p = own; return 0; }
fn copy(p: ptr<function, u32>, q: ptr<function, u32>) { *p = *q; }
fn second(p: ptr<function, u32>, a: u32) -> u32 { return *p; }
fn load(p: ptr<workgroup, u32>) -> u32 { return workgroupUniformLoad(p); }
alias Tile = subgroup_matrix_result<f32, 8, 8>;
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) i: u32, @builtin(workgroup_id) group: vec3u,
        @builtin(subgroup_id) sub: u32, @builtin(subgroup_size) size: u32) {
var x = 0u; var y = 0u; var pair: vec2u; var cells: array<u32, 2>;
"""


def shader(body):
    """`B;` is a barrier and `S;` a subgroup operation."""
    body = body.replace("B;", "workgroupBarrier();").replace("S;", "_ = subgroupElect();")
    return PRELUDE + body + "\n}"


UNIFORM = [
    "if n + group.x + size + arrayLength(&data) > 0 { B; }",
    "if i > 0 { data[i] = 1; } B;",
    "for (var k = 0u; k < i; k++) { if k > 3 { break; } } B;",
    "switch i { case 0 { break; } default {} } B;",
    "for (var k = 0u; k < n; k++) { B; if i > k { y++; } }",
    "x = i; x = 1; if x > 0 { B; }",
    "pair.x = i; pair = vec2(); if pair.y > 0 { B; }",
    "x = i; let p = &x; *p = 1; if x > 0 { B; }",
    "if n > 0 { x = i; return; } if x > 0 { B; }",
    "if n > 0 { x = i; } else if x > 0 { B; }",
    "if n > 0 { while n > 1 { x = i; } } else if x > 0 { B; }",
    "x = i; if n > 0 { x = 1; } else { x = 2; } if x > 0 { B; }",
    "loop { x = 0; if n > 0 { break; } x = i; } if x > 0 { B; }",
    "loop { if x > 0 { B; } x = i; break; }",
    "loop { var z = 0u; if z > 0 { B; } z = i; if n > 0 { break; } }",
    "let p = &cells[x]; x = i; if *p > 0 { B; }",
    "return; if i > 0 { B; }",
    "if workgroupUniformLoad(&flags[n]) + load(&flags[0]) > 0 { B; }",
    "sync_if(n, i); sync_if(first(n, i), 0); sync_if_pointee(&x);",
    "x = i; put(&x, n); if x > 0 { B; }",
    "x = i; copy(&x, &y); if x > 0 { B; }",
    "if sub > 0 { S; _ = subgroupShuffleUp(i, sub); _ = Tile(f32(sub)); }",
    "if subgroupAdd(n) > 0 { S; }",
    "@diagnostic(off, subgroup_uniformity) { if i > 0 { S; } }",
    "@diagnostic(off, subgroup_matrix_uniformity) if i > 0 { _ = Tile(); }",
]
NOT_UNIFORM = [
    *[
        f"if {value} > 0 {{ B; }}"
        for value in ["i", "sub", "own", "data[0]", "flags[0]", "pair[i]", "get_own()"]
    ],
    "if atomicLoad(&count) > 0 { B; }",
    "if subgroupAdd(n) > 0 { B; }",
    "if i > 0 { return; } B;",
    "switch i { case 0 { B; } default {} }",
    "loop { B; if i > 0 { break; } }",
    "loop { B; continuing { break if i > 0; } }",
    "while n > 0 { if i > 0 { continue; } B; }",
    "while n > 0 { if i > 0 { return; } } B;",
    "_ = i > 0 && workgroupUniformLoad(&flags[0]) > 0;",
    "if i > 0 { x = 1; } if x > 0 { B; }",
    "x = i; if n > 0 { x = 1; } if x > 0 { B; }",
    "x = i; x += 1; if x > 0 { B; }",
    "pair.x = i; pair.y = 1; if pair.y > 0 { B; }",
    "pair[i] = 1; if pair.y > 0 { B; }",
    "x = i; let p = &cells[x]; x = 0; if *p > 0 { B; }",
    "while n > 0 { if x > 0 { B; } x = y; y = i; }",
    "while n > 0 { while n > 1 { if x > 0 { B; } } x = i; }",
    "while n > 0 { if n > 1 { x = i; break; } } if x > 0 { B; }",
    "while n > 0 { if x > 0 { B; } if n > 1 { x = i; continue; } x = 0; }",
    "switch n { case 0 { x = i; if n > 1 { break; } x = 0; } default {} } if x > 0 { B; }",
    "x = i; switch n { case 0 {} default { x = 0; } } if x > 0 { B; }",
    "_ = workgroupUniformLoad(&flags[i]);",
    "_ = load(&flags[i]);",
    "if i > 0 { sync_if(n, 0); }",
    "sync_if(first(i, n), 0);",
    "x = i; sync_if_pointee(&x);",
    "put(&x, i); if x > 0 { B; }",
    "y = i; copy(&x, &y); if x > 0 { B; }",
    "if second(&x, spoil(&x)) > 0 { B; }",
    "@diagnostic(off, subgroup_uniformity) { if i > 0 { B; } }",
    "if i > 0 { S; }",
    "if subgroupExclusiveAdd(n) > 0 { S; }",
    "_ = subgroupShuffleXor(n, i);",
    "_ = Tile(f32(i));",
    "if i > 0 { _ = Tile(); }",
]


@pytest.mark.parametrize("body", UNIFORM)
def test_uniform(body):
    assert [each for each in shaderir.parse(shader(body)).warnings if "uniform" in each.message] == []


@pytest.mark.parametrize("body", NOT_UNIFORM)
def test_not_uniform(body):
    with pytest.raises(shaderir.CompileError, match=r"error: .* must (only be called from|be) \S*uniform"):
        shaderir.parse(shader(body))


@pytest.mark.parametrize("severity", ["warning", "info"])
def test_a_filter_sets_the_severity_even_through_a_call(severity):
    module = shaderir.parse(f"""
        @diagnostic({severity}, derivative_uniformity) fn slope(x: f32) -> f32 {{ return dpdx(x); }}
        @fragment fn main(@location(0) x: f32) {{ if x > 0 {{ _ = slope(x); }} }}
    """)
    assert [found.severity for found in module.warnings] == [severity]


def test_a_warning_does_not_hide_an_error():
    with pytest.raises(shaderir.CompileError, match="error: 'dpdy'"):
        shaderir.parse("""
            fn both(x: f32) { @diagnostic(warning, derivative_uniformity) { _ = dpdx(x); } _ = dpdy(x); }
            @fragment fn main(@location(0) x: f32) { if x > 0 { both(x); } }
        """)


def test_messages():
    bodies = [
        "let row = i / 8;\nif row >= n {\n  return;\n}\nB;\nB;",
        "x = flags[0];\nsync_if(x, 0);\nif get_own() > 0 {\n  sync();\n}",
        "_ = spoil(&x);\nfor (; y < x; y++) {\n  S;\n}",
        "_ = workgroupUniformLoad(&flags[sub]);",
    ]
    sources = [
        *map(shader, bodies),
        "struct In { @builtin(workgroup_id) a: vec3u, @builtin(local_invocation_id) b: vec3u }\n"
        "@compute @workgroup_size(2)\nfn main(ids: In) {\n  if ids.a.x > 0 { storageBarrier(); }\n}",
        "@fragment\nfn main(@location(0) x: f32) {\n  if x > 0 { _ = fwidth(x); }\n}",
    ]
    messages = []
    for source in sources:
        with pytest.raises(shaderir.CompileError) as caught:
            shaderir.parse(source, "k.wgsl")
        messages.append(str(caught.value))
    check_golden("\n\n".join(messages), Path(__file__).parents[1] / "golden" / "analysis" / "uniformity.txt")
