"""An ordinary shader changes nothing process-wide. A deep or large one borrows what it needs, and no more."""

import gc
import inspect
import subprocess
import sys
import threading
from contextlib import contextmanager

import numpy as np
import pytest

import shaderir
from shaderir import ir, transforms
from shaderir.core import headroom, limits
from shaderir.core.headroom import Headroom
from shaderir.spirv_read.reflection import reflect
from tests.robustness.generated import SHAPES, each, kernel

CHAINS = {
    **{
        name: SHAPES[name]
        for name in (
            *("sum", "parenthesized sum", "right-deep sum", "constant sum", "override sum", "complements"),
            *("conjunction", "nested calls", "nested indices", "constant chain", "override chain"),
        )
    },
    "lets": lambda n: kernel(
        f"var a = array(1u, 2u); let a0 = x; {each('let a% = a# & 1;', n)} x = a[a{n}];"
    ),
    "pointers": lambda n: kernel(f"let p0 = &x; {each('let p% = p#;', n)} *p{n} = 2;"),
    "dereferences": lambda n: kernel(f"x = {'*&' * n}x + 1; workgroupBarrier();"),
    "swizzles": lambda n: kernel(f"var v = vec2(x); x = v{'.yx' * n}.x; workgroupBarrier();"),
    "results": lambda n: kernel(f"let r0 = frexp(f32(x)); {each('let r% = r#;', n)} x = u32(r{n}.exp);"),
}
NESTS = {
    **{
        name: SHAPES[name]
        for name in (
            *("else-if", "else-if returns", "nested conjunction", "braces", "nested ifs", "nested loops"),
            *("nested arrays", "nested structs", "call chain"),
        )
    },
    "nested constants": lambda n: kernel(
        f"x += c{n}{'[x & 0]' * (n + 1)};", "const c0 = array(1u);" + each("const c% = array(c#);", n)
    ),
    "nested counts": lambda n: kernel(f"x = u32({'array<i32, ' * n}1{'>(1)[0]' * n});"),
}


def every_entry(source):
    module = shaderir.parse(source)
    ir.verify(module)
    module = ir.parse(str(module.clone()))
    shaderir.parse(shaderir.to_wgsl(module))
    shaderir.compile(source)
    transforms.run(module, ["optimize"])
    shaderir.Interpreter(checks=False).kernel(source).dispatch(1, io=np.array([0], np.uint32))


@contextmanager
def little_stack():
    """Leaves room for an ordinary shader only, so that a short input shows what a long one would."""
    every_entry(SHAPES["sum"](2))  # Imports take stack too.
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(len(inspect.stack(0)) + 200)
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


@pytest.mark.parametrize("shape", CHAINS)
def test_a_long_chain_changes_nothing(shape, monkeypatch):
    with little_stack(), monkeypatch.context() as patch:
        for owner, name in [
            *[(gc, name) for name in ("disable", "enable", "freeze", "set_threshold")],
            (sys, "setrecursionlimit"),
            (threading, "stack_size"),
        ]:
            patch.delattr(owner, name)
        every_entry(CHAINS[shape](220))


@pytest.mark.parametrize("shape", NESTS)
def test_deep_nesting_gets_the_stack_that_it_needs(shape):
    with little_stack():
        limit = sys.getrecursionlimit()
        every_entry(NESTS[shape](90))
        assert sys.getrecursionlimit() == limit


def test_a_deep_uniform_gets_the_stack_that_it_needs_from_wgsl_and_from_spirv():
    def load_uniform(depth):
        structs = "struct S0 { m: mat2x2f }" + each("struct S% { m: S# }", depth)
        source = kernel("var v = u;", f"{structs} @group(0) @binding(1) var<uniform> u: S{depth};")
        spirv = shaderir.compile(source).spirv
        assert len(reflect(spirv).bindings) == 2
        assert shaderir.compile(spirv).spirv

    load_uniform(1)  # Imports take stack too.
    with little_stack():
        load_uniform(200)


def test_inlining_that_deepens_a_module_leaves_the_emitter_its_stack():
    depth = headroom.ORDINARY_LEVELS  # Enough to get a share of its own, which is then not measured again.
    loops = each("fn f%(x: u32) -> u32 { var y = x; while y > # { y = f#(y) / 2; } return y; }", 60)
    declarations = f"fn f0(x: u32) -> u32 {{ return x + io; }} {loops}"
    source = kernel(f"x = f60(x); var a: {'array<' * depth}u32{', 1>' * depth};", declarations)
    with little_stack():
        assert shaderir.compile(source, passes=["inline-functions"]).spirv


def limit_seen_by_a_pass(source, meanwhile=lambda: None):
    seen = []

    @transforms.transform("look-at-the-limit")
    def look(module):
        seen.append(sys.getrecursionlimit())
        meanwhile()

    transforms.run(shaderir.parse(source), ["look-at-the-limit"])
    return seen[0]


def test_the_limit_follows_the_depth():
    assert limit_seen_by_a_pass(SHAPES["else-if"](100)) == sys.getrecursionlimit()
    assert 1000 < limit_seen_by_a_pass(SHAPES["else-if"](300)) < 2500


@pytest.mark.parametrize("depth", [1, 300])
@pytest.mark.parametrize("chosen", [1234, 9876])
def test_a_limit_that_the_host_sets_meanwhile_is_kept(depth, chosen):
    before = sys.getrecursionlimit()
    try:
        limit_seen_by_a_pass(SHAPES["else-if"](depth), lambda: sys.setrecursionlimit(chosen))
        assert sys.getrecursionlimit() == chosen
    finally:
        sys.setrecursionlimit(before)


def test_threads_may_finish_in_any_order():
    before = sys.getrecursionlimit()
    deep, less_deep = Headroom(900).__enter__(), Headroom(400).__enter__()
    deep.__exit__()
    assert 400 * headroom.FRAMES_PER_LEVEL < sys.getrecursionlimit() < 900 * headroom.FRAMES_PER_LEVEL
    less_deep.__exit__()
    assert sys.getrecursionlimit() == before


def test_a_large_shader_calms_the_collector_for_a_while(monkeypatch):
    before, calls, set_threshold = gc.get_threshold(), [], gc.set_threshold
    monkeypatch.setattr(gc, "set_threshold", lambda count: calls.append(count) or set_threshold(count))
    shaderir.parse(" " * headroom.LARGE_TEXT + "fn f() {}")
    assert calls[0] > before[0]
    assert gc.get_threshold() == before


RUNAWAYS = """
import sys, shaderir
from shaderir import transforms

class Endless:
    def __repr__(self): return repr(self)
    def __getattr__(self, name): return getattr(self, name)

def by_generator(x): return max(by_generator(x) for _ in [0])
def by_sorting(x): return sorted([0], key=by_sorting)
def by_repr(x): repr(Endless())
def by_attribute(x): Endless().x

for module in map(shaderir.parse, ["fn f() {}", sys.stdin.read()]):
    for runaway in (by_generator, by_sorting, by_repr, by_attribute):
        transforms.transform("runaway")(runaway)
        try:
            transforms.run(module, ["runaway"])
        except transforms.PassError as error:
            print("RecursionError" in str(error), sys.getrecursionlimit())
"""


def test_runaway_recursion_in_a_pass_is_an_error_even_in_the_deepest_shader():
    source = SHAPES["else-if"](limits.CONTROL_DEPTH)
    done = subprocess.run([sys.executable, "-c", RUNAWAYS], input=source, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "True 1000\n" * 8)
