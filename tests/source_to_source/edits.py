"""Edits the IR of generated programs at random, and checks that the kept source text hides no edit.

python -m tests.source_to_source.edits 0 500      # the seeds from 0 to 499
"""

import random
import re
import sys

import numpy as np

import shaderir
from shaderir import ir, transforms
from shaderir.core.diagnostics import Source
from shaderir.core.operators import Op
from shaderir.core.types import I32, U32
from shaderir.source_to_source import edited_source, minify
from shaderir.source_to_source.text import Text
from tests.differential.programs import generate

PASSES = [
    *("bounds-checks", "fold", "common-subexpressions", "dead-code", "promote-variables", "inline-functions"),
    *("unroll-loops", "hoist-invariants", "simplify-control-flow", "split-variables", "optimize"),
]
REMARK = re.compile(r"remark\d+\b")


def with_remarks(source, rng):
    """The program with numbered comments and line breaks between some of its tokens."""
    text, pieces = Text(Source(source)), []
    for at, token in enumerate(text.tokens):
        extras = [f" /* remark{at} /* nested */\n\n*/", f" // remark{at} /*\n", f"\n\n// remark{at}\n", "\n"]
        pieces += text.gap(at), rng.choice(extras) if rng.random() < 0.03 else "", token
    return "".join(pieces)


def in_no_loop_header(inst):
    """An edit to what steers a loop could make it endless."""
    return not any(isinstance(around, ir.Loop) for around in iter_parents(inst))


def iter_parents(inst):
    while inst := inst.parent:
        yield inst


def change_a_constant(module, inst, rng):
    if isinstance(inst, ir.Store | ir.Construct | ir.Return | ir.Call):
        for index, operand in enumerate(inst.operands):
            if isinstance(operand, ir.Constant) and operand.type in (I32, U32):
                inst.set_operand(index, ir.Constant.of(operand.type, operand.value ^ 1))


def change_an_operator(module, inst, rng):
    if isinstance(inst, ir.Binary) and inst.op in (Op.XOR, Op.OR) and inst.type in (I32, U32):
        inst.op = Op.AND


def drop_a_store(module, inst, rng):
    if isinstance(inst, ir.Store):
        inst.erase()


def use_an_earlier_value(module, inst, rng):
    if isinstance(inst, ir.Store | ir.Load):
        index = len(inst.operands) - 1
        earlier = list(inst.block)[: list(inst.block).index(inst)]
        if alike := [one for one in earlier if one.type is inst.operands[index].type]:
            inst.set_operand(index, rng.choice(alike))


def take_another_name(module, inst, rng):
    if inst.type is not ir.types.VOID:
        names = [one.name for one in module.walk() if one.name]
        inst.name = rng.choice([*names, "min", "vec3", *[function.name for function in module.functions]])


EDITS = [change_a_constant, change_an_operator, drop_a_store, use_an_earlier_value, take_another_name]


def check(seed):
    rng, program = random.Random(seed), generate(seed)
    source = with_remarks(program.source, rng)
    module = shaderir.parse(source)
    assert edited_source(module) == source
    names = [function.name for function in module.functions]
    transforms.run(module, rng.sample(PASSES, rng.randrange(3)))
    for inst in [inst for function in module.functions for inst in function.walk()]:
        edit = rng.choice(EDITS)
        if rng.random() < 0.1 and (edit is take_another_name or in_no_loop_header(inst)):
            edit(module, inst, rng)

    def output_of(code):
        arrays = {name: np.frombuffer(data, np.uint8).copy() for name, data in program.buffers.items()}
        shaderir.Interpreter(checks=False).kernel(code).dispatch(1, **arrays)
        return arrays["output"].tobytes()

    text = edited_source(module)
    if text is None:
        shaderir.to_wgsl(module, keep_source=False)  # Raises if an edit has left what WGSL cannot say.
        raise AssertionError("the edited source is not valid")
    assert output_of(text) == output_of(module)
    assert output_of(minify(text)) == output_of(module)
    if names == [function.name for function in module.functions] and len(list(module.root)) == len(
        list(shaderir.parse(source).root)
    ):
        assert set(REMARK.findall(text)) == set(REMARK.findall(source))


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        try:
            check(seed)
        except (AssertionError, shaderir.Error) as error:
            print(seed, repr(error)[:300], flush=True)
