from pathlib import Path

import pytest

import shaderir
from shaderir import transforms
from shaderir.compiler import specialize
from shaderir.core.errors import ToolError
from shaderir.core.target import TARGETS
from shaderir.spirv_emit import emit_shader, tools
from shaderir.transforms.registry import find

SAMPLES = sorted((Path(__file__).parents[1] / "pitfalls").glob("*.wgsl"))
MAIN = "@compute @workgroup_size(1) fn main"


@pytest.mark.parametrize("target", TARGETS)
def test_every_target_validates_with_and_without_debug_information(target):
    for index, path in enumerate(SAMPLES):
        shader = shaderir.compile(path.read_text(encoding="utf-8"), target=target, debug=bool(index % 2))
        tools.validate(shader.spirv, target, tools.layout_flags(shader.features))
        assert (shader.spirv[6], shader.spirv[5]) == TARGETS[target].spirv


def test_products_use_the_matrix_opcodes():
    source = f"{MAIN}() {{ var m: mat2x2f; var v: vec2f; v = v * (2 * m * m) + (m + m) * v; }}"
    text = tools.disassemble(shaderir.compile(source).spirv)
    for opcode in ("MatrixTimesScalar", "MatrixTimesMatrix", "VectorTimesMatrix", "MatrixTimesVector"):
        assert text.count(f"Op{opcode} ") == 1
    assert text.count("OpFAdd %v2float") == 3


def test_debug_adds_names_and_lines():
    source = f"{MAIN}() {{\n  var größe = 1;\n}}"
    plain, debug = (tools.disassemble(shaderir.compile(source, path="k.wgsl", debug=d).spirv) for d in (0, 1))
    assert "OpName" not in plain and "OpLine" not in plain
    assert '"größe"' in debug and '"k.wgsl"' in debug
    assert any(line.split()[::2] == ["OpLine", "2"] for line in debug.splitlines())


@pytest.mark.parametrize(
    "body",
    [
        "loop { return; }",
        "loop { break; continuing { i++; } }",
        "loop { if i > 3 { break; } else { return; } }",
        "loop { switch i { case -1, 2 { continue; } default { break; } } continuing { break if i > 0; } }",
        "if i > 0 { return; } else { return; }",
        "while i < 3 { while true { if i > 1 { return; } i++; } }",
    ],
)
@pytest.mark.parametrize("passes", [(), ("promote-variables",), ("optimize",)])
def test_unreachable_merges_and_continuing_blocks(body, passes):
    tools.validate(shaderir.compile(f"{MAIN}() {{ var i = 0; {body} }}", passes=passes).spirv)


def test_a_continuing_block_that_never_ends():
    """As a pass leaves it when it finds that the only way out of the inner loop is never taken."""
    module = shaderir.parse(f"{MAIN}() {{ loop {{ continuing {{ while true {{}} break if true; }} }} }}")
    next(inst for inst in module.walk() if isinstance(inst, shaderir.ir.If)).erase()
    tools.validate(shaderir.compile(module).spirv)


COPIES = """
    struct Inner { list: array<vec3f, 3>, n: u32 }
    struct Outer { inners: array<Inner, 2>, grid: array<array<vec4f, 2>, 2> }
    @group(0) @binding(0) var<storage, read_write> s: Outer;
    @group(0) @binding(1) var<uniform> u: Outer;
    fn same(value: Outer) -> Outer { return value; }
    @compute @workgroup_size(1) fn main() { var x = u; s = x; s = u; s = same(s); }"""


@pytest.mark.parametrize("target", TARGETS)
def test_whole_arrays_cross_buffers_on_every_target(target):
    tools.validate(shaderir.compile(COPIES, target=target).spirv, target)


def test_no_local_variable_has_a_stride_from_vulkan_1_2_on():
    module, interface = specialize(COPIES)
    transforms.run(module, [step for step in find("legalize").steps if step != "split-array-copies"])
    with pytest.raises(shaderir.CompileError, match="run the pass 'split-array-copies' first"):
        emit_shader(module, interface, TARGETS["vulkan1.2"])


@pytest.mark.parametrize(("barrier", "coherent"), [("storageBarrier", 1), ("workgroupBarrier", 0)])
def test_a_storage_barrier_makes_writable_buffers_coherent(barrier, coherent):
    source = f"""@group(0) @binding(0) var<storage, read_write> a: u32;
        @group(0) @binding(1) var<storage> b: u32;
        fn wait() {{ {barrier}(); }} {MAIN}() {{ a = b; wait(); }}"""
    text = tools.disassemble(shaderir.compile(source, debug=True).spirv)
    assert text.count("Coherent") == text.count("OpDecorate %a Coherent") == coherent


def test_a_negative_index_is_valid_without_bounds_checks():
    source = f"{MAIN}() {{ var a: array<f32, 2>; let i = -1; a[i] = vec2(a[0])[i] + array(1, a[1])[i]; }}"
    tools.validate(shaderir.compile(source, bounds_checks=False).spirv)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            f"""fn f(p: ptr<function, i32>, {", ".join(f"a{n}: i32" for n in range(254))}) {{}}
            {MAIN}() {{ var a: array<i32, 2>; f(&a[1], {"1, " * 254}); }}""",
            "256 arguments",
        ),
        (
            f"""@group(0) @binding(0) var<storage> a: {"array<" * 255}i32{", 1>" * 255};
            {MAIN}() {{ var x = a{"[0]" * 255}; }}""",
            "256 indices",
        ),
    ],
    ids=["parameters", "indices"],
)
def test_what_lowering_takes_past_a_limit_of_spirv_is_refused(source, message):
    with pytest.raises(shaderir.CompileError, match=rf":\d+:\d+: error: .*{message}.*allows 255"):
        shaderir.compile(source)


NEEDS = {
    "remove-copies": f"{MAIN}() {{ let x = 1; }}",
    "builtin-inputs": f"{MAIN}(@builtin(workgroup_id) id: vec3u) {{}}",
    "builtin-polyfills": f"{MAIN}() {{ var x: u32; x = abs(x); }}",
    "conversions": f"{MAIN}() {{ var x: f32; x = f32(i32(x)); }}",
    "pointer-arguments": f"fn f(p: ptr<function, f32>) {{}} {MAIN}() {{ var a: array<f32, 2>; f(&a[0]); }}",
    "block-structs": f"@group(0) @binding(0) var<storage> x: f32; {MAIN}() {{ var y = x; }}",
    "safe-integers": f"{MAIN}() {{ var x: i32; x /= x; }}",
    "explicit-splats": f"{MAIN}() {{ var v: vec2f; v += 1; }}",
    "matrix-arithmetic": f"{MAIN}() {{ var m: mat2x2f; m += m; }}",
    "explicit-layout": f"@group(0) @binding(0) var<storage> x: f32; {MAIN}() {{ var y = x; }}",
    "dynamic-indexing": f"{MAIN}() {{ var i: i32; i = array(1, 2)[i]; }}",
}


@pytest.mark.parametrize("skipped", NEEDS)
def test_the_emitter_names_the_pass_that_was_skipped(skipped):
    module, interface = specialize(NEEDS[skipped])
    transforms.run(module, [step for step in find("legalize").steps if step != skipped])
    with pytest.raises(shaderir.CompileError, match=f"run the pass '{skipped}' first"):
        emit_shader(module, interface, TARGETS["vulkan1.1"])


@pytest.mark.parametrize(
    ("source", "features"),
    [
        (f"{MAIN}() {{}}", set()),
        (f"enable f16; {MAIN}() {{ var h: f16; }}", {"shaderFloat16"}),
        (
            f"enable f16; @group(0) @binding(0) var<storage> h: f16; {MAIN}() {{ var x = h; }}",
            {"shaderFloat16", "storageBuffer16BitAccess"},
        ),
        (
            f"enable subgroups; {MAIN}() {{ var x = subgroupAdd(1u); }}",
            {"subgroupBasic", "subgroupArithmetic"},
        ),
    ],
)
def test_features(source, features):
    assert shaderir.compile(source).features == features


def test_a_huge_value_counts_as_private_memory_without_a_variable():
    source = f"alias A = array<f32, 100000000>; fn f(a: A) -> f32 {{ return a[0]; }} {MAIN}() {{ f(A()); }}"
    assert shaderir.compile(source).private_memory == 400_000_000


def test_tools_report_refusals_and_how_to_install(monkeypatch, tmp_path):
    spirv = shaderir.compile(f"{MAIN}() {{ var unused = 1; }}").spirv
    assert len(tools.optimize(spirv)) < len(spirv)
    with pytest.raises(ToolError, match="spirv-val refused"):
        tools.validate(spirv[:-4])
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolError, match="install SPIRV-Tools"):
        tools.disassemble(spirv)
