import numpy as np
import pytest

import shaderir
from shaderir.compiler import specialize
from shaderir.ir import Store


def stored(declarations, expression, overrides):
    source = f"""enable f16; {declarations}
        @compute @workgroup_size(1) fn main() {{ var x = {expression}; x = {expression}; }}"""
    module, _ = specialize(source, overrides=overrides)
    return next(inst.value.value for inst in module.walk() if isinstance(inst, Store))


@pytest.mark.parametrize(
    ("type_", "given", "expected"),
    [
        ("bool", 0.5, True),
        ("bool", 0, False),
        ("i32", -2.9, -2),
        ("i32", True, 1),
        ("u32", -0.5, 0),
        ("u32", np.int64(2**32 - 1), 2**32 - 1),
        ("f32", 0.1, float(np.float32(0.1))),
        ("f32", 3, 3.0),
        ("f16", 65504, 65504.0),
    ],
)
def test_values_convert_as_in_webgpu(type_, given, expected):
    assert stored(f"override o: {type_};", "o", {"o": given}) == expected


@pytest.mark.parametrize(
    ("type_", "given"),
    [
        ("i32", 2**31),
        ("u32", -1),
        ("u32", 10**400),
        ("f32", 1e39),
        ("f16", 65520),
        ("f32", float("nan")),
        ("bool", float("inf")),
        ("f32", "1"),
        ("f32", None),
    ],
)
def test_values_that_do_not_fit_are_refused(type_, given):
    with pytest.raises(shaderir.ArgumentError, match="the override 'o'"):
        stored(f"override o: {type_};", "o", {"o": given})


def test_keys_are_names_or_ids():
    declarations = "@id(7) override width = 1; override height = width * 2;"
    assert stored(declarations, "height", {"7": 4}) == stored(declarations, "height", {"width": 4}) == 8
    with pytest.raises(shaderir.ArgumentError, match="given twice"):
        stored(declarations, "height", {"7": 4, "width": 4})
    with pytest.raises(shaderir.ArgumentError, match="did you mean 'width'"):
        stored(declarations, "height", {"widht": 4})


def test_only_what_is_reached_is_evaluated():
    declarations = "override zero = 0; override bad = 1 / zero; override unset: f32;"
    assert stored(declarations, "bad", {"bad": 3}) == 3
    assert stored(declarations, "zero != 0 && bad > 1", {}) is False


@pytest.mark.parametrize(
    ("declarations", "body", "message"),
    [
        ("override o: u32;", "_ = o + 1;", "'o' has no default"),
        ("override o = 0;", "var x = 1; x /= o;", "zero"),
        ("override o = 32u;", "var x = 1; x <<= o;", "32"),
        ("override o = 1e30f;", "var x = o * o;", "f32"),
        ("override o = 4;", "var a: array<f32, 4>; a[o] = 1;", "index 4 is out of range"),
        ("override o = 2; var<workgroup> a: array<f32, o>;", "a[2] = 1;", "index 2 is out of range"),
        ("override o = 0; var<workgroup> a: array<f32, o>;", "a[0] = 1;", "at least 1"),
        ("override o = 1u << 31; var<workgroup> a: array<f32, o>;", "a[0] = 1;", "the limit is"),
    ],
)
def test_pipeline_creation_errors_are_located(declarations, body, message):
    with pytest.raises(shaderir.CompileError, match=rf":\d+:\d+: error: .*{message}"):
        shaderir.compile(f"{declarations} @compute @workgroup_size(1) fn main() {{ {body} }}")


def test_a_workgroup_size_stays_within_the_limit():
    with pytest.raises(shaderir.CompileError, match=r":1:\d+: error: .*4,294,967,296 invocations"):
        shaderir.compile("override o = 65536; @compute @workgroup_size(o, o) fn main() {}")


def test_a_chain_of_defaults_needs_no_deep_recursion():
    chain = " ".join(f"override o{n + 1} = o{n} + 1;" for n in range(1000))
    assert stored(f"override o0 = 0; {chain}", "o1000", {"o0": 5}) == 1005


def test_a_let_makes_a_runtime_value():
    source = "override o = 0; @compute @workgroup_size(1) fn main() { let d = o; var x = 1; x /= d; }"
    assert shaderir.compile(source).spirv


def test_an_override_may_be_merely_mentioned():
    assert shaderir.compile("override o = 1; @compute @workgroup_size(1) fn main() { _ = o; }").spirv
