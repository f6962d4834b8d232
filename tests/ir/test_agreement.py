"""Whatever verifies prints as WGSL that parses, or is refused by name. These are the edges of that."""

import pytest

import shaderir
from shaderir import ir
from shaderir.core import limits

OUT = "%o: ptr<storage, u32, read_write> = var @group(0) @binding(0)\n"


def main(body="", sizes="1, 1, 1", parameters=""):
    return f"@compute @workgroup_size({sizes})\nfn main({parameters}) {{\n{body}\nreturn\n}}\n"


def nested_arrays(depth):
    return f"%m: ptr<private, {'array<' * depth}f32{', 1>' * depth}> = var"


def chain_of_calls(depth):
    callers = [f"fn f{n}() {{\ncall f{n - 1}()\nreturn\n}}" for n in range(1, depth + 1)]
    return "\n".join(["fn f0() {\nreturn\n}", *callers])


def switch(selectors):
    numbers = ", ".join(map(str, range(selectors - 1)))
    return OUT + main(f"%x: u32 = load %o\nswitch %x {{\ncase {numbers}, default {{\nbreak\n}}\n}}")


def buffer_of(*members):
    return "\n".join(["struct $S {", *members, "}", "%s: ptr<storage, $S> = var @group(0) @binding(0)"])


PRINTED = {
    "the deepest type": nested_arrays(limits.TYPE_DEPTH),
    "the deepest calls": chain_of_calls(limits.CALL_DEPTH),
    "the largest switch": switch(limits.CASE_SELECTORS),
    "the largest workgroup": main(sizes="4294967295, 1, 1"),
    "a slot past i32": "%o: ptr<uniform, u32> = var @group(4294967295) @binding(3000000000)",
    "a size past i32": buffer_of("a: f32 @size(3000000000)"),
    "an alignment past i32": buffer_of("a: f32 @align(2147483648)"),
}
NOT_VERIFIED = {
    "a subgroup matrix": "%m: ptr<private, subgroup_matrix_left<f32, 8, 8>> = var",
    "types nest more than 255 deep": nested_arrays(280),
    "at most 16,383 selectors": switch(limits.CASE_SELECTORS + 1),
    "at most 16,383 members": buffer_of(*[f"m{n}: f32" for n in range(limits.STRUCT_MEMBERS + 1)]),
    "invocations": main(sizes="65536, 65536, 2"),
    "does not fit i32": "%n: i32 = override 1i\n" + main(sizes="3000000000, %n, 1"),
    "cannot have a @size": buffer_of("a: array<f32> @size(64)"),
    "@builtin": "@vertex\nfn main() -> vec4<f32> {\nreturn vec4<f32>()\n}",
}
NOT_PRINTED = {
    "types nest more than 255 deep": nested_arrays(limits.TYPE_DEPTH + 1),
    "calls nest more than 1,000 deep": chain_of_calls(limits.CALL_DEPTH + 1),
    "division by zero": "%n: u32 = override\n%1: u32 = div %n, 0u\n%z: u32 = override %1",
    "must not alias": "fn f(%p: ptr<function, u32>, %q: ptr<function, u32>) {\nstore %p, 1u\nstore %q, 2u\n"
    "return\n}\n" + main("%v: ptr<function, u32> = var\ncall f(%v, %v)"),
    "uniform control flow": main(
        "%c: bool = eq %i, 0u\nif %c {\nbuiltin workgroupBarrier()\nyield\n}",
        parameters="%i: u32 @builtin(local_invocation_index)",
    ),
}


def read(text):
    return ir.parse(f"shaderir 1\n{text}\n")


@pytest.mark.parametrize("name", PRINTED)
def test_printed(name):
    module = read(PRINTED[name])
    again = shaderir.parse(shaderir.to_wgsl(module))
    assert [var.type for var in again.root] == [var.type for var in module.root]
    assert len(again.functions) == len(module.functions)


@pytest.mark.parametrize("fault", NOT_VERIFIED)
def test_the_verifier_refuses_what_the_resolver_does(fault):
    with pytest.raises(shaderir.CompileError, match=fault):
        read(NOT_VERIFIED[fault])


@pytest.mark.parametrize("fault", NOT_PRINTED)
def test_what_only_the_ir_allows_is_named(fault):
    module = read(NOT_PRINTED[fault])
    with pytest.raises(shaderir.CompileError, match=f"WGSL cannot express this module: .*{fault}"):
        shaderir.to_wgsl(module)


def test_the_deepest_type_leaves_room_for_the_passes_that_wrap_it():
    depth = limits.TYPE_DEPTH - 2
    source = f"""
        @group(0) @binding(0) var<uniform> deep: {"array<" * depth}mat2x2f{", 1>" * depth};
        @compute @workgroup_size(1) fn main() {{ _ = deep{"[0]" * depth}[0].x; }}"""
    assert shaderir.compile(source, verify_each=True).spirv
