from pathlib import Path

import pytest

import shaderir
from shaderir.testing import check_golden

PRELUDE = """var<private> a: i32; var<private> b: i32; var<private> cells: array<i32, 2>;
var<workgroup> count: atomic<i32>;
alias P = ptr<private, i32>;
fn copy(to: P, source: P) { *to = *source; }
fn forward(p: P, q: P) { let r = &*p; copy(r, q); }
fn sum(p: P, q: P) -> i32 { return *p + *q; }
fn ignore(p: P, q: P) { *p = 1; _ = q; }
fn read_a(p: P) { *p = a; }
fn write_a(p: P) { copy(&a, p); }
fn add_a(p: P) -> i32 { return a + *p; }
fn late(p: P) { return; a++; *p = 1; }
fn bump(p: ptr<workgroup, atomic<i32>>) { atomicAdd(p, atomicLoad(&count)); }
fn peek(p: ptr<workgroup, atomic<i32>>) -> i32 { return atomicLoad(p) + atomicLoad(&count); }
fn swap(p: ptr<function, i32>, q: ptr<function, i32>) { let t = *p; *p = *q; *q = t; }
"""
FINE = [
    "copy(&a, &b);",
    "_ = sum(&a, &a);",
    "ignore(&a, &a);",
    "read_a(&b); write_a(&b);",
    "_ = add_a(&a);",
    "_ = peek(&count);",
    "var x = 1; var y = 2; swap(&x, &y);",
]
ALIASED = [
    "copy(&a, &a);",
    "forward(&b, &b);",
    "copy(&cells[0], &cells[1]);",
    "let p = &a; let q = p; if true { copy(q, &a); }",
    "read_a(&a);",
    "write_a(&a);",
    "late(&a);",
    "bump(&count);",
    "var x = 1; swap(&x, &x);",
]


def parse(body):
    return shaderir.parse(f"{PRELUDE}fn main() {{ {body} }}", "k.wgsl")


@pytest.mark.parametrize("body", FINE)
def test_fine(body):
    assert "main" in [function.name for function in parse(body).functions]


def test_aliased():
    messages = []
    for body in ALIASED:
        with pytest.raises(shaderir.CompileError, match="must not alias") as caught:
            parse(body)
        messages += [str(found) for found in caught.value.diagnostics if found.severity == "error"]
    check_golden("\n\n".join(messages), Path(__file__).parents[1] / "golden" / "analysis" / "alias.txt")
