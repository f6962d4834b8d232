import pytest

from shaderir import CompileError
from shaderir.core.diagnostics import Source
from shaderir.core.keywords import KEYWORDS, RESERVED_WORDS
from shaderir.core.operators import Op
from shaderir.parser import ast, parse_wgsl


def declarations(text):
    return parse_wgsl(Source(text)).declarations


def expression(text):
    return declarations(f"const c = {text};")[0].init


def statements(text):
    return declarations(f"fn f() {{ {text} }}")[0].body.statements


def grouped(node):
    """The expression with parentheses around each operation, and «» around each template list."""
    match node:
        case ast.Ident(name, template):
            return f"{name}«{', '.join(map(grouped, template))}»" if template else name
        case ast.Call(callee, args):
            return f"{grouped(callee)}({', '.join(map(grouped, args))})"
        case ast.Binary(op, lhs, rhs):
            return f"({grouped(lhs)} {op.symbol} {grouped(rhs)})"
        case ast.Logical(op, lhs, rhs):
            return f"({grouped(lhs)} {op.symbol * 2} {grouped(rhs)})"
        case ast.Unary(op, operand):
            return f"({op.symbol}{grouped(operand)})"
        case ast.Deref(operand):
            return f"(*{grouped(operand)})"
        case ast.AddressOf(operand):
            return f"(&{grouped(operand)})"
        case ast.Index(base, index):
            return f"{grouped(base)}[{grouped(index)}]"
        case ast.Member(base, member):
            return f"{grouped(base)}.{member.text}"
    return str(node.value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + b * c - d", "((a + (b * c)) - d)"),
        ("a / b % c", "((a / b) % c)"),
        ("-a.x[1] * *p", "((-a.x[1]) * (*p))"),
        ("a & b & ~c", "((a & b) & (~c))"),
        ("a + 1 == b << 2", "((a + 1) == (b << 2))"),
        ("a && b != c && !d", "((a && (b != c)) && (!d))"),
        ("(a || b) && c", "((a || b) && c)"),
        ("a--b", "(a - (-b))"),
        ("(a)---b * c", "(a - ((-(-b)) * c))"),
        ("--a", "(-(-a))"),
        ("0x1e+2", "(30 + 2)"),
        ("a/ *p", "(a / (*p))"),
        ("f(a, b,)", "f(a, b)"),
        ("a<b, c>(d)", "a«b, c»(d)"),
        ("a<b || c>d", "((a < b) || (c > d))"),
        ("f(a<b, c)", "f((a < b), c)"),
        ("a[b<d]>(e)", "(a[(b < d)] > e)"),
        ("a<b<c>>()", "a«b«c»»()"),
        ("a<b<c<d,>>>()", "a«b«c«d»»»()"),
        ("a<b<<c>()", "a«(b << c)»()"),
        ("a<b<=c>()", "a«(b <= c)»()"),
        ("a<(b>=c)>()", "a«(b >= c)»()"),
        ("a<(b>>c)>()", "a«(b >> c)»()"),
        ("a<b==c>()", "a«(b == c)»()"),
        ("a<i32, select(2, 3, a>b)>()", "a«i32, select(2, 3, (a > b))»()"),
        ("f(1.0f<a, b>c)", "f((1.0 < a), (b > c))"),
        ("a /* > */ < /* /* nested */ */ b // >\n", "(a < b)"),
        ("a /* // */ + // /*\n b /*/ */", "(a + b)"),
    ],
)
def test_grouping(text, expected):
    assert grouped(expression(text)) == expected


@pytest.mark.parametrize(("type_", "expected"), [("a<b>", "a«b»"), ("a<b<c>>", "a«b«c»»")])
def test_a_template_list_may_end_at_an_equals_sign(type_, expected):
    (variable,) = declarations(f"var<private>x:{type_}=y;")
    assert (grouped(variable.type), variable.type.span.text, grouped(variable.init)) == (expected, type_, "y")


@pytest.mark.parametrize(
    ("text", "value", "suffix"),
    [
        ("0", 0, ""),
        ("0x3f", 63, ""),
        ("0XFFFFFFFFu", 2**32 - 1, "u"),
        ("2147483647i", 2**31 - 1, "i"),
        ("9223372036854775807", 2**63 - 1, ""),
        ("0.e+4f", 0.0, "f"),
        ("01.", 1.0, ""),
        (".25", 0.25, ""),
        ("3h", 3.0, "h"),
        ("1E-3", 0.001, ""),
        ("1e-999", 0.0, ""),
        ("0xa.fp+2", 43.75, ""),
        ("0x1.f", 1.9375, ""),
        ("0X.8", 0.5, ""),
        ("0x1P+4f", 16.0, "f"),
        ("0x1p-149f", 2.0**-149, "f"),
        ("0x0p-999h", 0.0, "h"),
        ("0x1.ffcp15h", 65504.0, "h"),
        ("3.4028235e38f", float.fromhex("0x1.fffffep127"), "f"),
    ],
)
def test_numbers(text, value, suffix):
    literal = expression(text)
    assert (literal.value, type(literal.value), literal.suffix) == (value, type(value), suffix)


MALFORMED = "012 00f 1.0u 1e 0x 0x. 0x1p 0x1.0h 1f32 1_000 1ul"
TOO_LARGE = "2147483648i 4294967296u 9223372036854775808 1e39f 1e309 65520h 0x1p128f 0x1p99999"
INEXACT = "0x1p-150f 0x1.000001p0f 0x1.002p0h 0x1.00000000000000001p0f"


@pytest.mark.parametrize("text", f"{MALFORMED} {TOO_LARGE} {INEXACT}".split())
def test_bad_numbers_are_named_whole(text):
    with pytest.raises(CompileError) as caught:
        expression(text)
    assert [found.span.text for found in caught.value.diagnostics] == [text]


@pytest.mark.parametrize(
    "name", ["Δέλτα", "朝焼け", "𐰓𐰏𐰇", "गुलाबी", "e\u0301", "_a", "_0", "ﬁ", "NAME", "f32"]
)
def test_names_keep_their_code_points(name):
    assert declarations(f"const {name} = 1;")[0].name.text == name


def test_keywords_and_reserved_words_are_not_names():
    for word in [*KEYWORDS, *RESERVED_WORDS, "_", "__a", "\u0301a", "a😀"]:
        with pytest.raises(CompileError):
            declarations(f"const {word} = 1;")


@pytest.mark.parametrize("line_break", [*"\n\v\f\r\x85\u2028\u2029", "\r\n"])
def test_each_line_break_ends_a_comment_and_a_line(line_break):
    (constant,) = declarations(f"// one{line_break}\u200e\u200fconst{line_break}\tc = 1; // no break after")
    assert (constant.name.span.line, constant.name.span.column) == (3, 2)


def test_spans_cover_their_text():
    (branch,) = statements("@diagnostic(off, a.b) if (x) { y[0] -= (1 + 2) * 3; } else if z {} else {}")
    assert branch.span.text.startswith("@diagnostic") and branch.span.text.endswith("else {}")
    assert [arm.condition.span.text for arm in branch.arms] == ["(x)", "z"]
    assert branch.attributes[0].rule.text == "a.b"
    (assign,) = branch.arms[0].body.statements
    assert (assign.op, assign.target.span.text, assign.value.span.text) == (Op.SUB, "y[0]", "(1 + 2) * 3")


def test_every_statement():
    found = statements("""
        ; var a; let b = 1; const c: i32 = 1; const_assert true; a = 1; (*&a).x >>= 1; _ = a; a++; a--; f();
        {} if a {} switch a { case 1, default, {} case 2: {} } loop { continuing { break if a; } }
        for (;;) {} for (f(); a; a--) {} while a {} break; continue; discard; return; return a;
    """)
    assert " ".join(type(statement).__name__ for statement in found) == (
        "Var Let Const ConstAssert Assign Assign PhonyAssign Increment Increment CallStmt Block If Switch "
        "Loop For For While Break Continue Discard Return Return"
    )
