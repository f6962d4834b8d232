"""Slips made at random in a shader. For a long run: `python -m tests.robustness.mutations FIRST COUNT`."""

import random
import re
import sys
import traceback
from pathlib import Path

import shaderir
from shaderir import ir
from shaderir.core import builtins
from shaderir.core.keywords import KEYWORDS
from shaderir.core.operators import BINARY_OPS
from shaderir.spirv_emit.tools import validate

TESTS = Path(__file__).parents[1]
SAMPLES = [
    path.read_text("utf-8")
    for folder in (TESTS / "samples", TESTS / "golden" / "lower")
    for path in sorted(folder.glob("*.wgsl"))
]
_TOKEN = re.compile(r"[0-9][\w.]*|\w+|//.*|\s+|&&|\|\||[-+*/%&|^<>=!]=|\+\+|--|->|<<|.")
# Swapping within a family gets past the parser, and often past the resolver.
_FAMILIES = [
    [*BINARY_OPS, "&&", "||"],
    ["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="],
    ["let", "var", "const", "override"],
    ["break", "continue", "return", "discard"],
    ["private", "function", "workgroup", "uniform", "storage", "immediate", "read", "read_write", "write"],
    [
        "f32",
        "f16",
        "i32",
        "u32",
        "bool",
        "vec2",
        "vec3f",
        "vec4f",
        "vec2i",
        "mat2x2f",
        "array",
        "atomic",
        "ptr",
    ],
    list(builtins.names()),
]
_NUMBERS = "0 1 2 -1 3u 32u 1i 0.0 1f 1h 1e38 1e300 2147483647 -2147483648 4294967295 0x7fffffffffffffff true"
_WRAPPINGS = (
    "-$ !$ ~$ *$ &$ ($) $.x $.xy $[0] $[-1] $() $<f32> vec2($) array($,$) f32($) bitcast<u32>($) ($/0)"
)
_STRAYS = [*sorted(KEYWORDS), *'(){}[]<>,;:.@_\\"#\0\ufeff\u2028é😀\ud800', "/*", "*/", "//", "->"]


def mutate(text, rng):
    tokens = _TOKEN.findall(text)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        places = [index for index, token in enumerate(tokens) if token.strip()]
        words = [
            index for index in places if re.match(r"\w", tokens[index]) and tokens[index] not in KEYWORDS
        ]
        place, word = rng.choice(places), rng.choice(words)
        match rng.randrange(10):
            case 0:
                tokens[place] = rng.choice(["", tokens[place] * 2, tokens[place] + rng.choice(_STRAYS)])
            case 1 | 2:
                near = min(max(0, words.index(word) + rng.randint(-12, 12)), len(words) - 1)
                tokens[word] = tokens[words[near]]
            case 3:
                numbers = [index for index in words if tokens[index][0].isdigit()]
                tokens[rng.choice([*numbers, word])] = rng.choice(_NUMBERS.split())
            case 4:
                tokens[word] = rng.choice(_WRAPPINGS.split()).replace("$", tokens[word])
            case 5 | 6:
                lines = "".join(tokens).split("\n")
                line = rng.choice([index for index, each in enumerate(lines) if each.endswith(";")] or [0])
                moved = lines.pop(line) if rng.random() < 0.5 else lines[line]
                lines.insert(max(0, line + rng.randint(-6, 6)), rng.choice([moved, moved, ""]))
                tokens = _TOKEN.findall("\n".join(lines))
            case _:
                family = rng.choice(_FAMILIES)
                members = [index for index in places if tokens[index] in family]
                tokens[rng.choice(members or words)] = rng.choice(family)
    return "".join(tokens)


def mutant(seed):
    rng = random.Random(seed)
    return mutate(rng.choices(SAMPLES, [len(sample) for sample in SAMPLES])[0], rng)


def is_valid(source):
    """Whether the source gives valid IR, and valid SPIR-V. All but a located CompileError escapes."""
    try:
        module = shaderir.parse(source)
        ir.verify(module)
        for function in module.entry_points:
            unset = [inst for inst in module.root if isinstance(inst, ir.Override) and not inst.default]
            overrides = {inst.name if inst.id is None else str(inst.id): 4 for inst in unset}
            shader = shaderir.compile(module, function.name, overrides)
            validate(shader.spirv, shader.target)
    except shaderir.CompileError as error:
        assert re.search(r"^<source>:\d+:\d+: error: ", str(error), re.MULTILINE), str(error)
        str(error).encode()
        return False
    return True


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for seed in range(first, first + count):
        try:
            is_valid(mutant(seed))
        except Exception:
            print(f"seed {seed}: {traceback.format_exc(-2)}")
