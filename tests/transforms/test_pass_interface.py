"""The registry, the rewriter and the runner, as the author of a pass meets them."""

import sys

import pytest

import shaderir
from shaderir import ArgumentError, ir, transforms
from shaderir.ir import Binary, Constant, Op
from shaderir.transforms import PassError, pipeline, rewrite, runner, transform
from shaderir.transforms.registry import is_built_in
from tests.transforms.own_passes import own_passes  # noqa: F401

pytestmark = pytest.mark.usefixtures("own_passes")


def after(passes, body="let y = x * 4; return y;", **options):
    """The statements of a small function, once the passes have run."""
    module = shaderir.parse(f"fn f(x: i32) -> i32 {{ {body} }}", "k.wgsl")
    transforms.run(module, passes, **options)
    return " ".join(line.strip() for line in shaderir.to_wgsl(module, keep_source=False).splitlines()[1:-1])


def halve(inst, b):
    match inst:
        case Binary(Op.MUL, x, Constant(n)) if n % 2 == 0:
            return b.binary(Op.MUL, b.binary(Op.ADD, x, x), n // 2)


def test_a_rule_sees_each_instruction_once():
    rewrite("halve")(halve)
    assert after("halve") == "let y = (x + x) * 2; return y;"


def test_a_repeating_rule_sees_what_it_made():
    rewrite("halve", repeat=True)(halve)
    assert after("halve") == "let v = x + x; let y = (v + v) * 1; return y;"


def test_a_rule_can_wrap_its_instruction():
    @rewrite("wrap", on=Binary)
    def wrap(inst, b):
        return b.builtin("max", inst, b.unary(Op.NEG, inst.lhs))

    assert after("wrap") == "let y = max(x * 4, -x); return y;"


def test_a_rule_can_wrap_with_a_builder_of_its_own():
    rewrite("wrap", on=Binary)(lambda inst, b: ir.Builder.after(inst).builtin("abs", inst))
    assert after("wrap") == "let y = abs(x * 4); return y;"


def test_a_rules_options_may_have_any_name():
    @rewrite("scale", on=Binary)
    def scale(inst, b, *, repeat=1, on=1, module=1):
        return b.binary(Op.MUL, inst.lhs, repeat * on * module)

    assert after("scale:repeat=2:on=3:module=5") == "let y = x * 30; return y;"


def test_a_rule_is_on_classes_of_instruction():
    with pytest.raises(ArgumentError, match="a class of instruction"):
        rewrite("add", on=Op.ADD)


def test_a_pass_cannot_hand_back_a_copy():
    transform("copy")(lambda module: module.clone())
    with pytest.raises(PassError, match="returned a new module"):
        after("copy")


def test_a_rule_can_erase_what_came_just_before():
    @rewrite("absorb", on=Binary)
    def absorb(inst, b):
        if isinstance(inst.lhs, ir.Unary):
            inst.lhs.replace_with(inst.lhs.operand)
            return b.unary(Op.NEG, inst)

    assert after("absorb", "let a = x + 1; return -a * 4;") == "let a = x + 1; return -(a * 4);"


def test_a_rule_can_change_its_instruction_in_place():
    @rewrite("swap", on=Binary)
    def swap(inst, b):
        inst.set_operands(inst.operands[::-1])
        return inst

    assert after("swap") == "let y = 4 * x; return y;"


def test_a_rule_can_replace_a_branch_with_results():
    @rewrite("copy", on=ir.If)
    def copy(inst, b):
        return b.insert(ir.clone_instruction(inst, {}))

    assert after("copy", "return i32(x > 1 && x < 5);") == "return i32(x > 1 && x < 5);"


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        (lambda inst, b: b.binary(Op.LT, *inst.operands), "replaced a value of type i32 with bool"),
        (lambda inst, b: 4, "replaced a value of type i32 with 4"),
        (lambda inst, b: b.binary(inst.op, *inst.operands), "never stops rewriting"),
        (
            lambda inst, b: b.builtin("sqrt", inst.lhs),
            r"there is no 'sqrt' for \(i32\) \(.*test_pass_interface",
        ),
    ],
)
def test_a_faulty_rule_is_shown_with_the_shaders_line(rule, fault):
    rewrite("faulty", on=Binary, repeat=True)(rule)
    with pytest.raises(PassError, match=f"pass 'faulty' failed: .*{fault}") as caught:
        after("faulty")
    assert "k.wgsl:1:" in str(caught.value)


def test_an_exception_names_the_pass_and_its_line():
    @transform("crash")
    def crash(module):
        return module.functions[7]

    with pytest.raises(PassError, match=r"pass 'crash' failed: IndexError.*test_pass_interface.py:\d+"):
        after("crash")


def test_a_users_pass_that_breaks_the_module_is_always_named(monkeypatch):
    monkeypatch.setattr(runner, "verify_always", False)
    transform("idle")(lambda module: None)
    transform("vandal")(lambda module: module.functions[0].body.last.erase())
    with pytest.raises(PassError, match=r"(?s)pass 'vandal' broke the module:.*does not end in a terminator"):
        after(["idle", "vandal", "idle"])


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("runner", "mine.py"),
        ("catalog", "runner.py"),
        ("mine", "fold.py"),
        ("prepare", "shaderir/transforms/x.py"),
    ],
)
def test_a_users_pass_is_verified_whatever_its_name_or_file(monkeypatch, tmp_path, name, file):
    monkeypatch.setattr(runner, "verify_always", False)
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(
        "from shaderir.transforms import transform\n"
        f"transform({name!r})(lambda module: module.functions[0].body.last.erase())"
    )
    transforms.load(tmp_path / file)
    with pytest.raises(PassError, match=f"pass '{name}' broke the module"):
        after(name)


def test_damage_that_the_verifier_has_no_rule_for_still_names_the_pass():
    transform("vandal")(lambda module: module.functions.append("g"))
    with pytest.raises(PassError, match="pass 'vandal' broke the module"):
        after("vandal")


@pytest.fixture
def calls():
    seen = []

    @transform("probe")
    def probe(module, size=1, *, fast=False, label="", ratio=0.5):
        seen.append((size, fast, label, ratio))

    return seen


def test_options_are_read_by_the_type_of_their_default(calls):
    after(["probe", "probe:size=3:fast:label=7:ratio=2", ("probe", {"size": 9})])
    assert calls == [(1, False, "", 0.5), (3, True, "7", 2.0), (9, False, "", 0.5)]


def test_a_pipeline_nests_and_hands_options_on(calls):
    pipeline("inner", ["probe:size=2", "dead-code"])
    pipeline("outer", ["inner", "probe"])
    names = []
    with runner.timing() as times:
        after("outer:fast=true", after_each=lambda name, module: names.append(name))
    assert names == [name for name, _ in times] == ["probe", "dead-code", "probe"]
    assert calls == [(2, True, "", 0.5), (1, True, "", 0.5)]


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        ("optimise", "did you mean 'optimize'"),
        ("zzz", "`shaderir passes` lists them"),
        ("../ir/builder", "there is no pass"),
        ("probe:sise=2", "did you mean 'size'"),
        ("probe:size=big", "takes a whole number, not 'big'"),
        ("probe:fast=maybe", "takes true or false"),
        ("circle", "contains itself"),
        (halve, "a step is a pass's name"),
    ],
)
def test_a_bad_step_is_refused_before_anything_runs(calls, step, fault):
    pipeline("circle", ["circle"])
    with pytest.raises(ArgumentError, match=fault):
        after(["probe", step])
    assert calls == []


def test_names_of_passes():
    with pytest.raises(ArgumentError, match="and has none"):
        rewrite(halve)
    with pytest.raises(ArgumentError, match="and has 'My_Pass'"):
        transform("My_Pass")
    with pytest.raises(ArgumentError, match="built-in"):
        rewrite("fold")(halve)
    rewrite("again")(lambda inst, b: None)
    rewrite("again")(halve)
    assert "x + x" in after("again")


PLUGIN = """
from shaderir.transforms import transform

@transform("shout")
def shout(module):
    for inst in module.walk():
        inst.name = inst.name and inst.name.upper()
"""


def test_load(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    transforms.load(tmp_path / "mine.py")
    assert after("shout") == "let Y = x * 4; return Y;"


def test_a_loaded_file_imports_its_neighbours_and_hides_no_module(tmp_path):
    (tmp_path / "my_shouting.py").write_text(PLUGIN)
    (tmp_path / "copy.py").write_text("import my_shouting\nfrom copy import deepcopy")
    transforms.load(tmp_path / "copy.py")
    assert after("shout") == "let Y = x * 4; return Y;"
    assert str(tmp_path) not in sys.path
    del sys.modules["my_shouting"]


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        (None, "no such file"),
        ("def f(:", "SyntaxError.*line 1"),
        ("\nopen('nowhere')", r"nowhere.*mine.py:2"),
    ],
)
def test_a_file_that_does_not_load(tmp_path, script, fault):
    if script:
        (tmp_path / "mine.py").write_text(script)
    with pytest.raises(ArgumentError, match=f"cannot load .*{fault}"):
        transforms.load(tmp_path / "mine.py")


@pytest.fixture
def _installed(tmp_path, monkeypatch, own_passes):  # noqa: F811
    """A package with two modules of passes, of which the first is broken."""
    (tmp_path / "crashing.py").write_text("\n1 / 0")
    (tmp_path / "shouting.py").write_text(PLUGIN)
    metadata = tmp_path / "shouting-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: shouting\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[shaderir.passes]\na = crashing\nb = shouting\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    del sys.modules["shouting"]


@pytest.mark.usefixtures("_installed")
def test_an_installed_package_offers_passes(caplog):
    assert after("shout") == "let Y = x * 4; return Y;"
    assert "cannot load the passes of 'crashing': ZeroDivisionError" in caplog.text
    assert "crashing.py:2" in caplog.text


@pytest.mark.usefixtures("_installed")
def test_a_users_own_pass_wins_over_an_installed_one():
    rewrite("shout")(halve)
    transforms.available()
    assert "x + x" in after("shout")


def test_a_users_pass_hides_one_that_was_built_in_later():
    source = "@vertex fn main() -> @builtin(position) vec4f { return vec4f(); }"
    expected, calls = shaderir.compile(source).spirv, []
    transform("point-size")(lambda module: calls.append(module))
    assert shaderir.compile(source).spirv == expected and not calls
    assert shaderir.compile(source, passes=["point-size"]).spirv == expected and len(calls) == 1


def test_writing_wgsl_keeps_the_passes_that_a_user_hides():
    module = ir.parse("""shaderir 1
        %a: ptr<storage, array<f32, 4 @stride(16)>> = var @group(0) @binding(0)""")
    expected, calls = shaderir.to_wgsl(module), []
    for name in ("atomic-types", "pad-elements"):
        transform(name)(lambda module: calls.append(module))
    assert shaderir.to_wgsl(module) == expected and not calls


def test_a_hidden_pass_is_built_in_by_its_full_name():
    transform("point-size")(lambda module: None)
    assert is_built_in("shaderir/point-size")
    assert not is_built_in("point-size") and not is_built_in("shaderir/no-such-pass")
