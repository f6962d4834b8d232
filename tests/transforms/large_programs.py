"""Programs of any size, in the shapes that could make a pass grow faster than its input.

`python -m tests.transforms.large_programs [SIZE [SHAPE...]]` compares each at SIZE and at ten times that,
and names the passes whose work grows most.
"""

import sys
from collections import Counter

import shaderir

HEAD = "@group(0) @binding(0) var<storage, read_write> o: array<u32>;\n"


def program(body, declarations=""):
    return f"{HEAD}{declarations}\n@compute @workgroup_size(1) fn main() {{ let x = o[0];\n{body}\n}}"


def each(n, text):
    """The text for each `i` below n. `j` is the next number."""
    return "\n".join(text.replace("<i>", str(i)).replace("<j>", str(i + 1)) for i in range(n))


def variables(n, statements):
    return program(f"{each(n, 'var v<i> = x;')} {statements} {each(n, 'o[<i>] = v<i>;')}")


def doubling(n):
    lets = each(n, "let c<j> = array(c<i>, c<i>);")
    return program(f"let c0 = array(1u, 2u); {lets} o[1] = c{n}{'[x]' * (n + 1)};")


def members(n, type_):
    return f"struct S {{ {each(n, f'm<i>: {type_},')} }}"


CALL_TREE = "fn f0(a: ptr<function, u32>) { *a = *a * 3 + o[2]; }" + each(
    7, "fn f<j>(a: ptr<function, u32>) { f<i>(a); f<i>(a); }"
)
TABLES = "@group(0) @binding(1) var<storage, read_write> t: array<array<u32, 99>, 2000>;"

SHAPES = {
    "branches": lambda n: variables(n, each(n, "if x > <i> { v<i> += 1; }")),
    "breaks": lambda n: variables(n, f"loop {{ {each(n, 'v<i> += 1; if o[1] > <i> { break; }')} }}"),
    "continues": lambda n: variables(
        n, f"while o[2] > 0 {{ {each(n, 'v<i> += 1; if o[1] > <i> { continue; }')} }}"
    ),
    "returns in a loop": lambda n: variables(
        n, f"while o[2] > 0 {{ {each(n, 'v<i> += 1; if v<i> > o[1] { return; }')} }}"
    ),
    "cases": lambda n: variables(n, f"switch x {{ {each(n, 'case <i> { v<i> += 1; }')} default {{}} }}"),
    "else-ifs": lambda n: variables(n, each(n, "if x == <i> { v<i> += 1; } else") + " {}"),
    "one variable": lambda n: program(f"var v = x; {each(n, 'if v > <i> { v += o[<i>]; }')} o[1] = v;"),
    "loops over an array": lambda n: program(
        "var a: array<u32, 256>;"
        + each(n, "for (var k = 0; k < 256; k++) { a[k] = a[k] * x + o[k]; }")
        + "o[1] = a[7];"
    ),
    "short loops": lambda n: program(each(n, "for (var k = 0; k < 8; k++) { o[k] += x; }")),
    "calls of a tree": lambda n: program(f"var s = x; {each(n, 'f7(&s);')} o[1] = s;", CALL_TREE),
    "chain of calls": lambda n: program(
        f"o[1] = f{n}(x);",
        "fn f0(a: u32) -> u32 { return a; }" + each(n, "fn f<j>(a: u32) -> u32 { return f<i>(a / 3) + a; }"),
    ),
    "many functions": lambda n: program(
        each(n, "f<i>(x); f<i>(x + 1);"), each(n, "fn f<i>(a: u32) { if a > 2 { o[a] /= a; } }")
    ),
    "array copies": lambda n: program(
        f"var a: array<u32, 256>; var b = a; {each(n, 'a[1] += b[2] + x; b = a;')} o[1] = b[1];"
    ),
    "pointer lets": lambda n: program(
        f"var v: vec4u; let p0 = &v; {each(n, 'let p<j> = p<i>; p<j>.x += x;')} o[1] = v.x;"
    ),
    "overrides": lambda n: program(
        f"o[1] = array({each(n, 'c<i>,')})[x];", "override c0 = 1u;" + each(n, "override c<j> = c<i> + 1;")
    ),
    "tables by value": lambda n: program(
        each(n, "let r<i> = t[<i>]; o[<i>] = r<i>[x] + pick(r<i>, x);"),
        TABLES + "fn pick(row: array<u32, 99>, i: u32) -> u32 { return row[i]; }",
    ),
    "zeroed structs": lambda n: program(
        each(n, "var s<i>: S; s<i>.m0[x] = x; o[<i>] = s<i>.m1[x];"), members(n, "array<u32, 300>")
    ),
    "workgroup variables": lambda n: program(
        each(n, "w<i>[x] = x; o[<i>] = w<i>[0];"), each(n, "var<workgroup> w<i>: array<u32, <j>>;")
    ),
    "buffers": lambda n: program(
        each(n, "o[<i>] = u32(b<i>.m<i>[x][1].x);"),
        members(n, "array<mat2x2f, 2>") + each(n, "@group(1) @binding(<i>) var<uniform> b<i>: S;"),
    ),
}


class Work:
    """Counts the lines of Python that run, which unlike time is the same in every run."""

    def __init__(self):
        self.lines = 0

    def __enter__(self):
        self.outer = sys.gettrace()
        sys.settrace(self.trace)
        return self

    def __exit__(self, *_):
        sys.settrace(self.outer)

    def trace(self, frame, event, argument):
        self.lines += 1
        return self.trace


def work_by_pass(source, passes=("optimize",)):
    module, counts = shaderir.parse(source), Counter()

    def note(name, _):
        counts[name], work.lines = counts[name] + work.lines, 0

    with Work() as work:
        shaderir.compile(module, passes=passes, after_each=note)
        note("emitter", None)
    return counts


def main(size="60", *shapes):
    for name in shapes or SHAPES:
        small, large = (work_by_pass(SHAPES[name](n)) for n in (int(size), 10 * int(size)))
        notable = [step for step in large if large[step] > large.total() / 50]
        worst = sorted(notable, key=lambda step: large[step] / small[step])[:-4:-1]
        ratios = ", ".join(f"{step} {large[step] / small[step]:.0f}×" for step in worst)
        print(f"{name}: {large.total():,} lines, {large.total() / small.total():.1f}×; {ratios}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
