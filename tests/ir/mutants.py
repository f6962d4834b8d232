"""Small seeded changes to IR text, many of which still verify.

`python -m tests.ir.mutants FIRST LAST` tries a range of seeds.
"""

import random
import re
import sys
from functools import cache
from pathlib import Path

import shaderir
from shaderir import wgsl_emit
from shaderir.spirv_emit import tools

TESTS = Path(__file__).parents[1]
KINDS = [
    r"%[\w.]+",
    r"(?<![\w%.])-?\d[\w.]*",
    r"\b(?:[fiu]32|f16|bool)\b",
    r"\b(?:vec\d|mat\dx\d)\b",
    r"\b(?:function|private|workgroup|uniform|storage|immediate|input|output)\b",
    r"(?<== )\w+",
    r"(?<=builtin )\w+|(?<=spirv )\w+",
    r"\b(?:yield|break|continue|next|return|unreachable)\b",
    r"@\w+",
    r"@\w+\([^()]*\)",
]
STRANGERS = [
    "0u",
    "-1i",
    "4294967295u",
    "99u",
    "f32(0x7fc00000)",
    "immediate",
    "input",
    "output",
    "unreachable",
    "laid_out",
]


@cache
def originals():
    """Our sample shaders as read, optimised, and lowered for SPIR-V."""
    texts = [(TESTS / "ir" / "version_1.ir").read_text(encoding="utf-8")]
    for path in sorted([*TESTS.glob("samples/*.wgsl"), *TESTS.glob("golden/wgsl/*.wgsl")]):
        module = shaderir.parse(path.read_text(encoding="utf-8"))
        texts.append(str(module))
        shaderir.transforms.run(module, "optimize")
        texts.append(str(module))
        stages = []
        compile_all(module, after_each=lambda _, lowered, stages=stages: stages.append(lowered))
        texts.append(str(stages[-1]))
    return texts


def compile_all(module, **options):
    unset = [inst for inst in module.root if isinstance(inst, shaderir.ir.Override) and inst.default is None]
    overrides = {str(inst.name if inst.id is None else inst.id): 2 for inst in unset}
    return next(iter(shaderir.compile_module(module, None, overrides, **options).values()))


def mutant(seed):
    rng = random.Random(seed)
    text = rng.choice(originals())
    if rng.random() < 0.25:
        lines = text.split("\n")
        line = lines.pop(rng.randrange(len(lines)))
        for _ in range(rng.randrange(3)):
            lines.insert(rng.randrange(len(lines)), line)
        return "\n".join(lines)
    found = list(re.finditer(rng.choice(KINDS), text)) or list(re.finditer(KINDS[1], text))
    place = rng.choice(found)
    other = rng.choice(STRANGERS) if rng.random() < 0.3 else rng.choice(found)[0]
    if rng.random() < 0.2:
        return re.sub(rf"(?<![\w%]){re.escape(place[0])}\b", other, text)
    return text[: place.start()] + other + text[place.end() :]


def survives(text):
    """Whether the text reached SPIR-V. Raises for anything but a valid result or a clear refusal."""
    try:
        module = shaderir.ir.parse(text)
    except shaderir.CompileError:
        return False
    assert str(shaderir.ir.parse(str(module))) == str(module)
    try:
        wgsl = wgsl_emit.to_wgsl(module)  # `shaderir.to_wgsl` would hide a gap, by reading its text back.
    except shaderir.CompileError as error:
        assert "WGSL cannot express" in str(error)
    else:
        try:
            shaderir.parse(wgsl)
        except shaderir.CompileError as error:  # The verifier leaves these analyses to the front end.
            assert re.search("uniform|alias", str(error)), str(error)
    try:
        shaders = [compile_all(module, passes=passes, verify_each=True) for passes in ([], ["optimize"])]
    except (shaderir.CompileError, shaderir.ArgumentError):
        return False
    for shader in shaders:
        tools.validate(shader.spirv, shader.target)
    return True


if __name__ == "__main__":
    compiled = 0
    for seed in range(*map(int, sys.argv[1:3])):
        try:
            compiled += survives(mutant(seed))
        except Exception as error:
            print(seed, type(error).__name__, " ".join(str(error).split())[:300])
    print(compiled, "mutants compiled")
