"""Every concrete overload on values read from memory, against the independent reference.

A group of cases is one shader. Each invocation reads one sample's arguments and switches to its case.
"""

import numpy as np
import pytest

from tests.builtins.cases import DTYPES, ENABLE, EXTRA, GROUPS, spelled
from tests.builtins.reals import Real
from tests.builtins.samples import flat, samples

STORED = {"bool": "u32"} | {kind: kind for kind in DTYPES}
SLOTS, RESULT_SLOTS = 8, 4  # vec4s for each sample: two matrices in, one out.
ASSIGNING = ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"]


def shader_name(group, case):
    """Conversions to types that a device may lack are set apart from those that run everywhere."""
    source, target = group.partition("-")[0], case.result[0]
    if source in EXTRA or target in (source, "bool", "i32", "u32", "f32"):
        return group
    return "to-f16" if target == "f16" else f"{source}-to-extra"


SHADERS = {}
for group, cases in GROUPS.items():
    for case in cases:
        if not case.is_abstract:
            SHADERS.setdefault(shader_name(group, case), []).append(case)


def columns(type_):
    """How many vec4s a value takes, and how much of each."""
    _, *shape = type_
    return ([1, 1, *shape])[-2:]


def slots(case):
    """The first slot of each parameter."""
    return np.cumsum([0] + [columns(type_)[0] for type_ in case.parameters]).tolist()


def argument(type_, slot):
    count, rows = columns(type_)
    parts = [f"{STORED[type_[0]]}_{slot + i}.{'xyzw'[:rows]}" for i in range(count)]
    if type_[0] == "bool":
        return f"({parts[0]} != {spelled(('u32', *type_[1:]))}())"
    return f"{spelled(type_)}({', '.join(parts)})" if count > 1 else parts[0]


def statements(case, compound):
    arguments = list(map(argument, case.parameters, slots(case)))
    if compound:
        code = f"var r = {arguments[0]}; r {case.name}= {arguments[1]};"
    else:
        code = f"let r: {spelled(case.result)} = {case.template.format(*arguments)};"
    kind, (count, rows) = case.result[0], columns(case.result)
    for i in range(count):
        value = f"r[{i}]" if count > 1 else "r"
        if kind == "bool":
            word = spelled(("u32", *case.result[1:]))
            value = f"select({word}(0), {word}(1), r)"
        code += f" {STORED[kind]}_result{i} = vec4({value}{', 0' * (4 - rows)});"
    return code


def shader(variants):
    loaded, stored = {}, {}
    for case, _ in variants:
        for type_, slot in zip(case.parameters, slots(case), strict=False):
            loaded |= dict.fromkeys((STORED[type_[0]], slot + i) for i in range(columns(type_)[0]))
        stored |= dict.fromkeys((STORED[case.result[0]], i) for i in range(columns(case.result)[0]))
    kinds = list(dict.fromkeys(kind for kind, _ in [*loaded, *stored]))
    lines = [ENABLE, "@group(0) @binding(0) var<storage> which: array<u32>;"]
    for i, kind in enumerate(kinds):
        lines.append(f"@group(0) @binding({i + 1}) var<storage, read_write> {kind}s: array<vec4<{kind}>>;")
    lines.append("@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {")
    lines.append(f"let row = id.x * {SLOTS + RESULT_SLOTS};")
    lines += [f"let {kind}_{i} = {kind}s[row + {i}];" for kind, i in loaded]
    lines += [f"var {kind}_result{i}: vec4<{kind}>;" for kind, i in stored]
    lines += ["switch which[id.x] {", "default {}"]
    lines += [f"case {i} {{ {statements(*variant)} }}" for i, variant in enumerate(variants)]
    lines += ["}", *(f"{kind}s[row + {SLOTS + i}] = {kind}_result{i};" for kind, i in stored), "}"]
    return "\n".join(lines), kinds


def wrong_results(runner, variants):
    rows = [
        (i, case, s) for i, (case, _) in enumerate(variants) for s in samples(case) if s.expected is not None
    ]
    rows += rows[: -len(rows) % 8]
    source, kinds = shader(variants)
    memory = {kind: np.zeros((len(rows), SLOTS + RESULT_SLOTS, 4), DTYPES[kind]) for kind in kinds}
    for row, (_, case, sample) in enumerate(rows):
        for type_, slot, value in zip(case.parameters, slots(case), sample.arguments, strict=False):
            count, size = columns(type_)
            numbers = [getattr(x, "low", x) for x in flat(value)]
            memory[STORED[type_[0]]][row, slot : slot + count, :size].flat = np.array(
                numbers, DTYPES[STORED[type_[0]]]
            )

    which = np.array([i for i, _, _ in rows], np.uint32)
    arrays = {f"{kind}s": array.reshape(-1, 4) for kind, array in memory.items()}
    runner.kernel(source).dispatch(len(rows) // 8, which=which, **arrays)

    wrong = {}
    for row, (i, case, sample) in enumerate(rows):
        count, size = columns(case.result)
        found = memory[STORED[case.result[0]]][row, SLOTS : SLOTS + count, :size].ravel().tolist()
        pairs = zip(found, flat(sample.expected), strict=True)
        if not all(x in allowed if isinstance(allowed, Real) else x == allowed for x, allowed in pairs):
            wrong.setdefault(i, []).append(
                f"{case.template.format(*sample.arguments)} = {found}, not {sample.expected}"
            )
    return [
        f"{spelled(variants[i][0].parameters[0])}, {len(lines)} wrong: {lines[0]}"
        for i, lines in wrong.items()
    ]


@pytest.mark.parametrize("name", SHADERS)
def test_values(runner, needs, name):
    cases = SHADERS[name]
    needs(kinds={kind for case in cases for kind, *_ in (*case.parameters, case.result)})
    assignable = [c for c in cases if c.name in ASSIGNING and c.parameters[:-1] == (c.result,)]
    variants = [(case, False) for case in cases] + [
        (c, True) for c in assignable if c.result[1:] in [(), (3,), (2, 3)]
    ]
    wrong = wrong_results(runner, variants)
    assert not wrong, "\n".join(wrong)


def sources():
    """A shader with one case of each operator and function that `test_values` runs, for test_coverage."""
    by_name = {(case.name, len(case.parameters)): case for cases in SHADERS.values() for case in cases}
    return [shader([(case, False) for case in by_name.values()])[0]]


def test_a_wrong_value_would_be_noticed(runner):
    sine = next(case for case in GROUPS["f32-functions"] if case.name == "sin")
    assert wrong_results(runner, [(sine._replace(template="sin({}) + 0.001"), False)])
