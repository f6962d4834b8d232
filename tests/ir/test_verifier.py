"""Each rule of the verifier fires."""

import pytest

import shaderir
from shaderir import ir
from shaderir.core.types import ABSTRACT_INT, I32, VOID

PRELUDE = """shaderir 1
struct $S {
  a: i32
}
%n: u32 = override
%scale: f32 = override
%data: ptr<storage, array<i32>, read> = var @group(0) @binding(0)
"""
PARAMETERS = (
    "%i: i32, %u: u32, %f: f32, %c: bool, %v: vec2<f32>, %m: mat2x2<f32>, %s: $S, %p: ptr<function, i32>"
)

# Lines are separated by semicolons.
IN_A_FUNCTION = {
    "%r: i32 = add %i, %u": "there is no 'add' for (i32, u32)",
    "%r: u32 = add %i, %i": "the result is i32, not u32",
    "add %i, %i": "the result is i32, not void",
    "%r: u32 = neg %u": "there is no 'neg' for (u32)",
    "%r: f32 = access %v": "access needs an index",
    "%r: f32 = access %v, %f": "an index is an i32 or a u32",
    "%r: f32 = access %f, 0u": "f32 cannot be indexed",
    "%r: i32 = access %s, %u": "is a constant below 1",
    "%r: vec2<f32> = swizzle %v, xz": "has only 2 components",
    "%r: f32 = swizzle %v, x": "two to four components",
    "%r: vec4<f32> = construct %v, %f": "cannot be constructed from",
    "%r: mat2x2<f32> = construct %v": "cannot be constructed from",
    "%r: $S = construct %u": "cannot be constructed from",
    "%r: vec2<i32> = convert %f": "cannot be converted",
    "%r: bool = bitcast %u": "cannot be bitcast",
    "%r: f32 = bitcast %v": "cannot be bitcast",
    "%r: i32 = let %i, %i": "expected 1 operand, not 2",
    "%r: i32 = load %i": "expected a pointer",
    "%r: array<i32> = load %data": "cannot be loaded or stored",
    "store %p, %u": "takes (i32), not (u32)",
    "%e: ptr<storage, i32, read> = access %data, 0u; store %e, %i": "is read-only",
    "%r: ptr<function, i32> = var %f": "takes (i32), not (f32)",
    "%r: ptr<private, i32> = var": "cannot be declared here",
    "%r: i32 = override": "stands in the root block",
    "mention %p": "are mentioned",
    "call f()": "'f' takes (i32, u32",
    "call f(%i, %u, %f, %c, %v, %m, %s, %p)": "calls itself",
    "%r: f32 = builtin sqrt(%i)": "there is no 'sqrt' for (i32)",
    "%r: f32 = builtin sqr(%f)": "did you mean 'sqrt'",
    "%r: f32 = builtin subgroupBroadcast(%f, %u)": "must be a constant",
    "%r: f32 = builtin quadBroadcast(%f, 4u)": "from 0 to 3",
    "%r: f32 = spirv FDiv(%f, %f)": "unknown intrinsic",
    "%r: u32 = spirv SDiv(%u, %u)": "SDiv does not take (u32, u32)",
    "%r: vec2<f32> = spirv MatrixTimesVector(%v, %m)": "MatrixTimesVector does not take",
    "%r: i32 = spirv ConvertFToS(%u)": "ConvertFToS does not take",
    "if %i {; yield; }": "if takes (bool), not (i32)",
    "if %c {; }": "does not end in a terminator",
    "if %c {; yield; yield; }": "followed by more instructions",
    "%r: i32 = if %c {; yield %i; }": "takes (i32), not ()",
    "%r: i32 = if %c {; yield %i; } else {; yield %f; }": "takes (i32), not (f32)",
    "%r: ptr<function, i32> = if %c {; return; } else {; return; }": "cannot be a result here",
    "if %c {; yield; } else (%x: i32) {; yield; }": "only a loop's blocks have parameters",
    "if %c {; %x: i32 = let %i; yield; } else {; %y: i32 = let %x; yield; }": "not visible",
    "if %c {; break; }": "'break' has nowhere to go",
    "if %c {; return %i; }": "takes (), not (i32)",
    "switch %f {; case default {; break; }; }": "an integer, not f32",
    "switch %i {; case 1 {; break; }; }": "needs one default",
    "switch %i {; case 1, 1, default {; break; }; }": "no selector twice",
    "switch %u {; case -1, default {; break; }; }": "out of u32's range",
    "switch %i {; case default {; continue; }; }": "'continue' has nowhere to go",
    "switch %i {; case default {; yield; }; }": "'yield' has nowhere to go",
    "loop (%k: i32 = %u) {; break; }": "the loop takes (i32), not (u32)",
    "loop (%k: i32 = %i) {; break; }": "this 'next' takes (i32), not ()",
    "loop (%k: ptr<function, i32> = %p) {; break; }": "a parameter here cannot be",
    "loop {; continue %i; }": "this 'continue' takes (), not (i32)",
    "loop {; next; }": "'next' has nowhere to go",
    "loop {; continue; } continuing {; break; }": "ends in next or break_if",
    "loop {; continue; } continuing {; break_if %i; }": "takes (bool), not (i32)",
    "loop {; continue; } continuing {; if %c {; return; }; next; }": "'return' has nowhere to go",
    "loop {; if %c {; continue; }; %x: bool = let %c; continue; } continuing {; break_if %x; }": "visible",
}
COMPUTE = "@compute @workgroup_size(1, 1, 1); fn main"
IN_THE_MODULE = {
    "%r: ptr<function, i32> = var": "cannot be declared here",
    "%r: ptr<uniform, i32> = var": "have a group and a binding",
    "%r: ptr<workgroup, i32> = var 1i": "takes no initializer",
    "%r: ptr<input, u32> = var": "have a builtin or a location",
    "%r: ptr<input, u32> = var @builtin(workgroup_id)": "must be vec3<u32>, not u32",
    "%1: ptr<immediate, i32> = var": "needs a name",
    "%data.1: ptr<immediate, i32> = var": "the binding 'data' is declared twice",
    "%r: ptr<immediate, bool> = var": "cannot hold bool",
    "%r: ptr<workgroup, laid_out array<u32, 2>> = var": "cannot hold laid_out",
    "; ".join(f"%{n}: ptr<input, u32> = var @builtin(subgroup_id)" for n in "ab")
    + f"; {COMPUTE}() {{; mention %a; mention %b; return; }}": "used twice",
    "%i: i32 = override; @compute @workgroup_size(%n, %i, 1); fn main() {; return; }": "have one type",
    "fn g(" + ", ".join(f"%{n}: u32" for n in range(256)) + ") {; return; }": "at most 255 parameters",
    "%r: ptr<private, atomic<u32>> = var": "cannot hold atomic<u32>",
    "%r: ptr<workgroup, array<u32>> = var": "cannot hold array<u32>",
    "%r: ptr<workgroup, array<u32, %scale>> = var": "not an integer override",
    "%r: ptr<workgroup, atomic<f16>> = var": "an atomic holds one of i32, u32, i64",
    "%r: ptr<workgroup, array<array<u32>, 2>> = var": "elements have a fixed size",
    "%r: ptr<uniform, i32, read_write> = var @group(1) @binding(0)": "the uniform space is read",
    "struct $T {; a: array<i32>; b: i32; }": "only the last",
    "struct $T {; a: i32; a: i32; }": "a name of its own",
    "struct $T {; a: i32 @align(12); }": "a power of two",
    "%r: ptr<storage, i32, read> = access %data, 0u": "only declarations and override-expressions",
    "%r: u32 = builtin arrayLength(%data)": "cannot be part of an override-expression",
    "%r: vec2<f32> = override": "an override is a scalar",
    "%r: f32 = override @derived": "takes (f32), not ()",
    "%n.1: u32 = override": "the override 'n' is declared twice",
    "%a: u32 = override @id(1); %b: u32 = override @id(1)": "id 1 is declared twice",
    "%a: u32 = override @id(70000)": "from 0 to 65535",
    "fn g() -> ptr<function, i32> {; unreachable; }": "cannot return",
    "fn g(%x: u32 @location(0)) {; return; }": "only an entry point's",
    "@fragment; fn g(%x: u32 @place(0)) {; return; }": "not an attribute of an input",
    "@fragment; fn g(%x: u32 @builtin(position)) {; return; }": "must be vec4<f32>, not u32",
    "@fragment; fn g(%x: f32 @location(first)) {; return; }": "not an attribute of an input",
    "@compute; fn main() {; return; }": "a workgroup size of three numbers",
    "@compute @workgroup_size(%m, 1, 1); fn main() {; return; }": "not an integer override",
    f"{COMPUTE}() -> i32 {{; return 1i; }}": "cannot return a value",
    f"{COMPUTE}(%x: u32) {{; return; }}": "so it needs @builtin",
    f"{COMPUTE}(%x: u32 @builtin(vertex_index)) {{; return; }}": "not a compute input",
    f"{COMPUTE}(%x: u32 @builtin(subgroup_id), %y: u32 @builtin(subgroup_id)) {{; return; }}": "used twice",
    f"{COMPUTE}() {{; return; }}; {COMPUTE}.1() {{; return; }}": "the entry point 'main' is declared twice",
    f"{COMPUTE}() {{; return; }}; fn g() {{; call main(); return; }}": "is an entry point",
    f"{COMPUTE}() {{; call g(); return; }}; fn g() {{; discard; return; }}": "in a compute shader",
    "@vertex; fn g() -> vec4<f32> {; return vec4<f32>(); }": "so it needs @builtin or @location",
    "@vertex; fn g() -> f32 @location(0) {; return 0.0f; }": "must return @builtin(position)",
    "@fragment; fn g(%x: u32 @location(0)) {; return; }": "needs @interpolate(flat)",
    "@fragment; fn g(%x: bool @location(0)) {; return; }": "a number or a vector of numbers",
    "@fragment; fn g(%x: $S) {; return; }": "'a' is a fragment input",
    "@fragment; fn g(%x: f32 @builtin(frag_depth)) {; return; }": "not a fragment input",
    "@fragment; fn g(%x: f32 @builtin(pixel_size)) {; return; }": "not an attribute of an input",
    "@fragment; fn g() -> f32 @location(0) @blend_src(0) {; return 0.0f; }": "belongs on a struct's member",
    "struct $T {; a: f32 @location(0); b: f32 @location(0); }; %t: ptr<private, $T> = var": "already has",
    "%r: ptr<private, f32> = var @invariant": "only input and output variables",
    "%r: ptr<output, f32> = var @location(0); "
    f"{COMPUTE}() {{; store %r, 1.0f; return; }}": "cannot return a value",
    "%r: ptr<output, f32> = var @location(0) @interpolate(flat); "
    "@fragment; fn g() {; mention %r; return; }": "takes just @location(0)",
    "%r: ptr<input, u32> = var @builtin(sample_index); "
    "@fragment; fn g() {; mention %r; return; }": "takes just @builtin(sample_index) @interpolate(flat)",
    "%r: ptr<workgroup, f32> = var; @fragment; fn g() {; mention %r; return; }": "in a fragment shader",
    "@compute @workgroup_size(6, 1, 1) @subgroup_size(6); fn main() {; return; }": "a power of two",
    "@compute @workgroup_size(8, 1, 1) @subgroup_size(%scale); fn main() {; return; }": "not an integer",
    "@vertex; fn g() {; builtin storageBarrier(); return; }": "in a vertex shader",
    "%r: ptr<uniform, i32> = var @group(0) @binding(0); "
    f"{COMPUTE}() {{; mention %data; mention %r; return; }}": "share a group and a binding",
}
CASES = {f"fn f({PARAMETERS}) {{; {text}; return; }}": fault for text, fault in IN_A_FUNCTION.items()}


@pytest.mark.parametrize(("text", "fault"), (CASES | IN_THE_MODULE).items(), ids=lambda text: text[-40:])
def test_rule(text, fault):
    with pytest.raises(shaderir.CompileError) as caught:
        ir.parse(PRELUDE + text.replace("; ", "\n"))
    (diagnostic,) = caught.value.diagnostics
    assert fault in diagnostic.message
    assert diagnostic.span.line > PRELUDE.count("\n")


def forget_a_use(first, second):
    first.uses.clear()


def use_from_outside(first, second):
    ir.Unary(I32, ir.Op.NEG, first)


def erase_what_is_used(first, second):
    first.erase()


def reorder(first, second):
    first.block.insert(second, first)


def unlink(first, second):
    second.previous = None


def use_no_value(first, second):
    first.type = VOID


def use_an_abstract_number(first, second):
    second.set_operand(0, ir.Constant.of(ABSTRACT_INT, 1))


def call_a_stranger(first, second):
    ir.Builder.before(second).call(ir.Function("stranger"))


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (forget_a_use, "the use list of %a lacks a use"),
        (use_from_outside, "the use list of %a has users that are not in the module"),
        (erase_what_is_used, "%a is used, but has been erased"),
        (reorder, "%a is used where its definition is not visible"),
        (unlink, "not linked into its block"),
        (use_no_value, "the result is i32, not void"),
        (use_an_abstract_number, "no abstract type reaches the IR"),
        (call_a_stranger, "is not in the module"),
    ],
)
def test_damage_that_text_cannot_show(damage, fault):
    module = shaderir.parse("fn f(x: i32) -> i32 { let a = -x; return -a; }")
    ir.verify(module)
    first = next(inst for inst in module.walk() if inst.name == "a")
    damage(first, first.users[0])
    with pytest.raises(ir.IRError, match=fault):
        ir.verify(module)


@pytest.mark.parametrize(
    "declaration",
    ["ptr<storage, f32, read_write> = var @group(0) @binding(0)", "ptr<private, u32> = var"],
)
def test_only_the_print_buffer_has_its_name(declaration):
    with pytest.raises(shaderir.CompileError, match=r"2:1: error: the name __print is kept"):
        ir.parse(f"shaderir 1\n%__print: {declaration}")
    module = shaderir.parse("enable shaderir_print; @compute @workgroup_size(1) fn main() { print(1); }")
    shaderir.transforms.run(module, "legalize")
    assert "%__print" in str(ir.parse(str(module)))


@pytest.mark.parametrize(
    ("kind", "field", "value", "fault"),
    [
        (ir.Binary, "op", "max", "a member of Op"),
        (ir.Binary, "name", 7, "a name is a str or None"),
        (ir.Binary, "operands", [1, 2], "an operand is a value"),
        (ir.Builtin, "builtin", ir.Op.NEG, "by its name"),
        (ir.Var, "group", -1, "whole numbers from 0"),
        (ir.Var, "binding", "1", "whole numbers from 0"),
        (ir.Function, "name", None, "needs a name"),
        (ir.Function, "workgroup_size", (8.0, 1, 1), "is an int or the name"),
    ],
)
def test_a_field_of_the_wrong_kind(kind, field, value, fault):
    module = shaderir.parse("""@group(0) @binding(0) var<storage, read_write> x: i32;
        @compute @workgroup_size(1) fn main() { x = abs(x + 1); }""")
    setattr(next(one for one in [*module.walk(), *module.functions] if isinstance(one, kind)), field, value)
    with pytest.raises(ir.IRError, match=fault):
        ir.verify(module)
