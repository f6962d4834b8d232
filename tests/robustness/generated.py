"""Shaders of any size, each of which stretches one dimension."""


def kernel(body, declarations=""):
    """`body` starts with a runtime `x`, and what it leaves there is the output."""
    return f"""@group(0) @binding(0) var<storage, read_write> io: u32;
{declarations}
@compute @workgroup_size(1) fn main() {{ var x = io;
{body}
io = x; }}"""


def each(template, count, separator="\n"):
    return separator.join(template.replace("#", str(k)).replace("%", str(k + 1)) for k in range(count))


SHAPES = {
    "statements": lambda n: kernel(each("let a# = x * 3 + #; x ^= a#;", n)),
    "sum": lambda n: kernel(f"x = {each('x', n, ' + ')};"),
    "parenthesized sum": lambda n: kernel(f"x = {'(' * n}x{' + 1)' * n};"),
    "right-deep sum": lambda n: kernel(f"x = {'x + (' * n}x{')' * n};"),
    "constant sum": lambda n: kernel(f"x = {each('1', n, ' + ')};"),
    "override sum": lambda n: kernel(f"x = {each('o', n, ' + ')};", "override o = 1u;"),
    "complements": lambda n: kernel(f"x = {'~' * n}x;"),
    "conjunction": lambda n: kernel(f"x = u32({each('x != #', n, ' && ')});"),
    "nested conjunction": lambda n: kernel(f"x = u32({'x > 0 && (' * n}true{')' * n});"),
    "nested calls": lambda n: kernel(f"x = {'max(1, ' * n}x{')' * n};"),
    "nested indices": lambda n: kernel(f"var a = array(1u, 0u); x = {'a[' * n}x{']' * n};"),
    "else-if": lambda n: kernel(each("if x == # { x = % * 2; }", n, " else ")),
    "else-if returns": lambda n: kernel(
        "x = pick(x);",
        f"fn pick(x: u32) -> u32 {{ {each('if x == # { return %; }', n, ' else ')} return 0; }}",
    ),
    "early returns": lambda n: kernel(each("if x == # { io = %; return; }", n)),
    "braces": lambda n: kernel(f"{'{' * (n - 1)} x++; {'}' * (n - 1)}"),
    "nested ifs": lambda n: kernel(f"{'if x > 0 {' * (n - 1)} x++; {'}' * (n - 1)}"),
    "nested loops": lambda n: kernel(f"{'while x < 9 {' * (n - 1)} x++; {'}' * (n - 1)}"),
    "cases": lambda n: kernel(f"switch x {{ {each('case # { x = %; }', n - 1)} default {{}} }}"),
    "breaks": lambda n: kernel(
        f"{each('var v# = 0u;', n)} loop {{ {each('v# = x; if x == # { break; }', n)} x++; }}"
        "workgroupBarrier();"
    ),
    "barriers": lambda n: kernel("var y = 0u;" + each("y += #; if y > 1 { workgroupBarrier(); }", n)),
    "members": lambda n: kernel(
        f"var s: S; {each('s.m# = x;', n)} x = s.m{n - 1};", f"struct S {{ {each('m#: u32,', n)} }}"
    ),
    "parameters": lambda n: kernel(
        f"x = last({each('x', n, ', ')});", f"fn last({each('p#: u32,', n)}) -> u32 {{ return p{n - 1}; }}"
    ),
    "elements": lambda n: kernel(f"x = array({each('x + #', n, ', ')})[x];"),
    "constant table": lambda n: kernel(
        each("x += table[x];", n // 8), f"const table = array({each('#u,', n)});"
    ),
    "nested arrays": lambda n: kernel(f"var a: {'array<' * n}u32{', 1>' * n}; x += a{'[x]' * n};"),
    "nested structs": lambda n: kernel(
        f"var s: S{n - 1}; x += s{'.m' * n};", "struct S0 { m: u32 }" + each("struct S% { m: S# }", n - 1)
    ),
    "call chain": lambda n: kernel(
        f"f{n - 1}(&x);",
        "fn f0(p: ptr<function, u32>) { (*p)++; }" + each("fn f%(p: ptr<function, u32>) { f#(p); }", n - 1),
    ),
    "functions": lambda n: kernel(
        each("x = f#(x);", n), each("var<private> g#: u32; fn f#(a: u32) -> u32 { g# += a; return g#; }", n)
    ),
    "constant chain": lambda n: kernel("x = c0;", each("const c# = c% + 1;", n) + f"const c{n} = 0u;"),
    "override chain": lambda n: kernel("x = o0;", each("override o# = o% + 1;", n) + f"override o{n} = 0u;"),
    "comments": lambda n: kernel("/* " * n + "*/ " * n + "// line\n" * n),
}
