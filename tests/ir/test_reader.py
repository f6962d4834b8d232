"""IR text reads back, and bad text gets a located error."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shaderir
from shaderir import ir
from shaderir.core.types import F16, F32, I32, Array, Matrix, Member, Struct, Vector
from shaderir.ir.printer import print_module
from shaderir.ir.reader import module as reader
from shaderir.testing import check_golden

HERE = Path(__file__).parent
SAMPLE = (HERE / "version_1.ir").read_text(encoding="utf-8")


def module_returning(value, name="f"):
    module = ir.Module()
    module.functions.append(ir.Function(name, [], value.type))
    ir.Builder(module.functions[0].body).return_(value)
    return module


def read_back(module):
    text = str(module)
    copy = ir.parse(text)
    assert str(copy) == text
    return copy


def returned(module):
    return module.functions[0].body.last.operands[0]


def test_version_1_is_frozen():
    assert str(ir.parse(SAMPLE)) == SAMPLE


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("  ", "\t").rstrip(),
        lambda text: "// A header.\n\n" + text.replace("\n", '  // A remark with { and " in it.\n\n'),
        lambda text: text.replace(", ", ",").replace(
            "@compute @workgroup_size(%width,1,1)\n", "@compute @workgroup_size(%width,1,1) "
        ),
    ],
    ids=["windows", "tabs", "comments", "tight"],
)
def test_layout_does_not_matter(change):
    assert str(ir.parse(change(SAMPLE))) == SAMPLE


def test_instructions_know_their_line():
    store = next(inst for inst in ir.parse(SAMPLE, "k.ir").walk() if isinstance(inst, ir.Store))
    assert store.span.text == "store %2, %12"
    assert str(store.span) == f"k.ir:{SAMPLE.splitlines().index('  store %2, %12') + 1}:3"


ODD_NAMES = [
    "if",
    "true",
    "f32",
    "fn",
    "1",
    "x.1",
    "a b",
    'q"\\',
    "//",
    "%",
    "变量",
    "e\u0301",
    "$",
    "_",
    "1u",
]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_any_name_survives(name):
    module = module_returning(ir.Constant.zero(Struct(name, (Member(name, I32),))), name)
    module.functions.append(ir.Function(name))
    b = ir.Builder(module.functions[1].body)
    b.let(name, b.let(name, b.call(module.functions[0])))
    b.return_()
    size = ir.Builder(module.root).override(I32, name)
    ir.Builder(module.root).var(Array(F32, name), name=name, space=ir.types.Space.WORKGROUP)
    copy = read_back(module)
    assert [function.name for function in copy.functions] == [name, name]
    assert [inst.name for inst in copy.functions[1].walk()] == [None, name, name, None]
    assert copy.root.first.name == copy.root.last.type.store.count == size.name
    assert returned(copy).type is returned(module).type


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.none() | st.text(max_size=4) | st.sampled_from(ODD_NAMES), max_size=6))
def test_names_never_break_the_fixed_point(names):
    module = module_returning(ir.Constant.of(I32, 1))
    b = ir.Builder.before(module.functions[0].body.last)
    for name in names * 2:
        b.anchor.set_operand(0, b.let(name, b.anchor.operands[0]))
    assert len(read_back(module).walk()) == 2 * len(names) + 1


@pytest.mark.parametrize("scalar", [F32, F16])
def test_floats_keep_their_bits(scalar):
    unsigned = np.dtype(f"u{scalar.dtype.itemsize}")
    edges = np.array(
        [0, -0.0, np.inf, -np.inf, np.nan, 7.038531e-26, np.finfo(scalar.dtype).max], scalar.dtype
    )
    bits = np.random.default_rng(0).integers(0, np.iinfo(unsigned).max, 2000, unsigned)
    numbers = np.concatenate(
        [edges, np.arange(1, 4, dtype=unsigned).view(scalar.dtype), bits.view(scalar.dtype)]
    )
    constant = ir.Constant(Array(scalar, len(numbers)), tuple(numbers[i, ...] for i in range(len(numbers))))
    assert returned(read_back(module_returning(constant))) == constant


@pytest.mark.parametrize(
    "constant",
    [
        ir.Constant.of(I32, -(2**31)),
        ir.Constant.of(Vector(F32, 3), [0.0, -0.0, 0.0]),
        ir.Constant.of(Vector(F32, 2), np.inf),
        ir.Constant.of(Matrix(F32, 2, 3), 2),
        ir.Constant.of(Matrix(F16, 3, 2), [[1, 2], [0, 0], [3, 3]]),
        ir.Constant.zero(Array(F32, 100_000_000)),
    ],
    ids=lambda constant: str(constant.type),
)
def test_constants(constant):
    assert returned(read_back(module_returning(constant))) == constant


def test_lowered_ir_reads_back():
    source = """
        struct S { m: mat2x2f, v: array<vec3f, 2> }
        @group(0) @binding(0) var<uniform> s: S;
        @group(0) @binding(1) var<storage, read_write> out: array<S>;
        var<workgroup> shared_ones: array<i32, 4>;
        @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
            out[id.x / id.y] = S(s.m * s.m + s.m, s.v);
            shared_ones[id.x] = i32(s.v[id.x].x);
        }"""
    stages = []
    shaderir.compile(source, after_each=lambda name, module: stages.append(str(read_back(module))))
    assert "laid_out" in stages[-1] and "ptr<input" in stages[-1]


def in_function(*lines):
    return "shaderir 1\nfn f(%x: i32) {\n" + "".join(f"  {line}\n" for line in lines) + "  return\n}\n"


MALFORMED = [
    "",
    "fn main() {}",
    "shaderir 2",
    "shaderir 1\nwhat is this",
    "shaderir 1\nfn f() {\n  return",
    "shaderir 1\nfn f() {\n  return\n}\nfn f() {\n  return\n}",
    "shaderir 1\nstruct $S {\n  inner: $S\n}",
    "shaderir 1\nstruct $S {\n}",
    "shaderir 1\nstruct $S {\n  a: vec4<f32> @size(4)\n}",
    "shaderir 1\n%v: ptr<privat, f32> = var",
    "shaderir 1\n%v: f32 = var",
    "shaderir 1\n%v: ptr<private, f32> = var @grope(0)",
    "shaderir 1\n%v: ptr<uniform, f32> = var @group(x) @binding(0)",
    "shaderir 1\n%v: ptr<private, mat2x2<i32>> = var",
    "shaderir 1\n%v: ptr<private, array<f32, 0>> = var",
    "shaderir 1\n%v: ptr<private, array<vec4<f32>, 4000000000>> = var",
    in_function("%y: i32 = ad %x, %x"),
    in_function("%y: i32 = add %x, 1"),
    in_function("%y: i32 = add %x, 2147483648i"),
    in_function("%y: f16 = let 1.0e+9h"),
    in_function("%y: i32 = add %x"),
    in_function("%y: i32 = add %x, %x %x"),
    in_function("%y: i32 = add %x, %xx"),
    in_function("%y: i32 = neg %y"),
    in_function("%x: i32 = let 1i"),
    in_function("%y: i32, %z: i32 = let 1i"),
    in_function("%y: i32 = return"),
    in_function('%"y: i32 = let 1i'),
    in_function("%y: vec3<f32> = let vec3<f32>(1.0f, 2.0f)"),
    in_function("%y: vec2<f32> = let vec2<f32>(1i)"),
    in_function("%y: i32 = let ptr<function, i32>()"),
    in_function("%y: i32 = let #1"),
    "shaderir 1\nconst #1 = 1i\nconst #1 = 2i",
    in_function("call g()"),
    in_function("switch %x {", "}"),
    in_function("\x1b[31m"),
    in_function("%y: f32 = add %x, %x"),
    in_function("%y: i32 = add %x, 1u"),
    in_function("%y: i32 = builtin abss(%x)"),
    in_function("if true {", "  %y: i32 = let %x", "  yield", "}", "%z: i32 = let %y"),
]


def test_messages():
    messages = []
    for text in MALFORMED:
        with pytest.raises(shaderir.CompileError, match=r"^k\.ir:\d+:\d+: error: ") as caught:
            ir.parse(text, "k.ir")
        messages.append(str(caught.value))
    check_golden("\n\n".join(messages), HERE.parent / "golden" / "errors" / "ir_text.txt")


def nested_ifs(depth):
    return in_function(*["if true {"] * depth, *["yield\n}"] * depth)


def test_the_deepest_nesting_reads_back():
    read_back(ir.parse(nested_ifs(reader.MAX_BLOCK_DEPTH - 1)))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (nested_ifs(50_000), "blocks nest"),
        (in_function("%y: " + "array<" * 50_000), "types nest"),
        (
            "shaderir 1\nstruct $s0 {\na: i32\n}\n"
            + "".join(f"struct $s{i + 1} {{\na: $s{i}\n}}\n" for i in range(999)),
            "types nest",
        ),
        (in_function("%y: i32 = let " + "9" * 50_000 + "i"), "expected a value"),
        (in_function("%y: i32 = let subgroup_matrix_left<f32, 99999, 99999>()"), "at most 1024"),
    ],
    ids=["blocks", "arrays", "structs", "digits", "matrix"],
)
def test_limits(text, limit):
    with pytest.raises(shaderir.CompileError, match=limit):
        ir.parse(text)


def test_size_limit():
    with pytest.raises(shaderir.CompileError, match="the limit is"):
        ir.parse("shaderir 1" + " " * reader.MAX_CHARACTERS)


def test_only_text_is_read():
    with pytest.raises(shaderir.ArgumentError, match="not bytes"):
        ir.parse(b"shaderir 1")


def test_a_shared_memory_keeps_spellings():
    module = ir.parse(in_function("%1: i32 = neg %x", "%2: i32 = neg %x", "%3: i32 = neg %2"))
    memory = {}
    print_module(module, memory)
    first = module.functions[0].body.first
    ir.Builder.before(first).unary(ir.Op.COMPLEMENT, first.operand)
    first.erase()
    assert re.findall(r"%\d: i32 = .*", print_module(module, memory)) == [
        "%1: i32 = complement %x",
        "%2: i32 = neg %x",
        "%3: i32 = neg %2",
    ]


def test_an_error_about_the_whole_module_names_its_file():
    with pytest.raises(shaderir.CompileError, match=r"^k\.ir:1:1: error: "):
        shaderir.compile(ir.parse("shaderir 1", "k.ir"))
