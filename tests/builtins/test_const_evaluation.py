"""Every overload as a const-expression, against the independent reference."""

import pytest

import shaderir
from tests.builtins.cases import ENABLE, EXTRA, GROUPS, spelled
from tests.builtins.integer_reference import RANGES
from tests.builtins.reals import Real
from tests.builtins.samples import flat, samples

SUFFIXES = {
    "f32": "f",
    "f16": "h",
    "i32": "i",
    "u32": "u",
    "i64": "li",
    "u64": "lu",
    "f64": "lf",
    "int": "",
    "float": "",
}


def literal(type_, value, bound="low"):
    kind, *shape = type_
    if shape:
        return f"{spelled(type_)}({', '.join(literal((kind,), x, bound) for x in flat(value))})"
    if kind == "bool":
        return str(value).lower()
    if isinstance(value, Real):
        return f"{float(getattr(value, bound)).hex()}{SUFFIXES[kind]}"
    if kind not in SUFFIXES:
        return f"{kind}({value})"
    if value == RANGES[kind][0] < 0:
        return f"({value + 1}{SUFFIXES[kind]} - 1)"
    return f"{value}{SUFFIXES[kind]}"


def expression(case, sample):
    return case.template.format(*map(literal, case.parameters, sample.arguments)).replace("--", "- -")


def assertion(index, case, sample):
    """One line that compiles only if the expression has the expected value."""
    kind, *shape = case.result
    parts = [(f"c{index}", case.result, sample.expected)]
    if len(shape) == 2:
        parts = [(f"c{index}[{i}]", (kind, shape[1]), column) for i, column in enumerate(sample.expected)]
    checks = []
    for name, type_, value in parts:
        low, high = literal(type_, value), literal(type_, value, "high")
        checks += (
            [f"all({name} == {low})"] if low == high else [f"all({name} >= {low})", f"all({high} >= {name})"]
        )
    declared = "" if kind in ("int", "float") else f": {spelled(case.result)}"
    return f"const c{index}{declared} = {expression(case, sample)}; const_assert {' && '.join(checks)};"


def spread(items, count):
    return items[:: -(-len(items) // count) or 1]


def share(case, count):
    """The extra kinds use the same evaluator code as the others, and test_run_time gives it every sample."""
    return count // 3 if any(kind in EXTRA for kind, *_ in (*case.parameters, case.result)) else count


def is_scalar(case):
    return all(len(type_) == 1 for type_ in case.parameters)


@pytest.mark.parametrize("group", GROUPS)
def test_values(group):
    chosen = [
        (case, sample)
        for case in GROUPS[group]
        for sample in spread(
            [s for s in samples(case) if s.is_const],
            share(case, 40) if is_scalar(case) else 1 + (len(case.result) < 3),
        )
    ]
    lines = [assertion(index, *pair) for index, pair in enumerate(chosen)]
    shaderir.parse("\n".join([ENABLE, *lines]))


@pytest.mark.parametrize("group", GROUPS)
def test_errors(group):
    accepted = []
    for case in GROUPS[group]:
        for sample in spread(
            [s for s in samples(case) if not s.is_const], share(case, 12) if is_scalar(case) else 1
        ):
            try:
                shaderir.parse(f"{ENABLE} const c = {expression(case, sample)};")
            except shaderir.CompileError as error:
                assert "no overload" not in str(error)
            else:
                accepted.append(expression(case, sample))
    assert not accepted


@pytest.mark.parametrize(
    "source",
    [
        "exp(100f)",
        "exp2(16h)",
        "exp(1000.0)",
        "cosh(100f)",
        "sinh(-100f)",
        "pow(10f, 39f)",
        "degrees(3e38f)",
        "fma(3e38f, 2f, 0f)",
        "ldexp(2f, 127)",
        "3e38f / 0.25f",
        "dot(vec2(3e38f), vec2(1f))",
        "clamp(0f, 2f, 1f)",
        "(mat2x2h(300, 0, 0, 1) * mat2x2h(300, 0, 0, 1))",
    ],
)
def test_overflow_and_crossed_bounds_are_errors(source):
    with pytest.raises(shaderir.CompileError):
        shaderir.parse(f"enable f16; const c = {source};")


@pytest.mark.parametrize("group", ["f32-operators", "float-matrices", "int-operators", "f16-functions"])
def test_a_wrong_value_would_be_noticed(group):
    case = GROUPS[group][-1]
    right, *others = [sample for sample in samples(case) if sample.is_const]
    wrong = right._replace(expected=others[-1].expected)
    with pytest.raises(shaderir.CompileError, match="const_assert failed"):
        shaderir.parse("enable f16;" + assertion(0, case, wrong))
