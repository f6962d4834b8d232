"""Damages our own SPIR-V modules. Each must then give a verified module, or a CompileError.

python -m tests.spirv_read.mutations 0 20000     # the seeds from 0 to 19999
"""

import random
import sys
import traceback
from contextlib import suppress
from functools import cache

import click
import numpy as np

import shaderir
from shaderir.spirv_emit import tools
from shaderir.spirv_format.grammar import NUMBERS, name_of
from shaderir.spirv_read import reflect
from shaderir.spirv_read.binary import layout_of
from shaderir.spirv_read.scope import OTHER_READERS, VALUE_READERS
from tests.spirv_read import flows, samples
from tests.spirv_read.support import MATRICES, SUBGROUPS, TYPES, glsl

_OPCODES = sorted(NUMBERS["Op"][name] for name in (*VALUE_READERS, *OTHER_READERS))
_CONTROL_FLOW = range(NUMBERS["Op"]["Phi"], NUMBERS["Op"]["Unreachable"] + 1)
_EXTREMES = (0, 1, 2, 3, 4, 32, 64, 0xFFFF, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF)


@cache
def originals():
    """Each module as its header, and a list of words for each instruction."""
    debug = ("--target-env", "vulkan1.3", "-g")
    layouts = samples.layouts("scalar, row_major", "buffer", "std140")
    modules = [
        glsl(flows.program(1, functions=1)),
        glsl(flows.program(4, functions=1)),
        glsl(layouts, TYPES, "EXT_scalar_block_layout"),
        glsl(samples.SPECIALIZED, flags=debug),
        glsl(samples.MATRIX_PRODUCT, *MATRICES),
        glsl(samples.IMAGES),
        glsl(samples.ODDS_AND_ENDS, TYPES, *SUBGROUPS, flags=(*debug[:2], "-gVS")),
        glsl(samples.VERTEX, stage="vert"),
        glsl(samples.FRAGMENT, stage="frag"),
    ]
    return [_split(module) for module in (*modules, *map(tools.optimize, modules[:2]))]


def _split(spirv):
    words, start, instructions = np.frombuffer(spirv, np.uint32).tolist(), 5, []
    while start < len(words):
        instructions.append(words[start : start + (words[start] >> 16)])
        start += len(instructions[-1])
    return [*words[:3], words[3] + 1, 0], instructions  # One id is left free for a new instruction.


def _choose_instruction(chance, instructions):
    """Branches and labels get more than their share, as damage there changes the shape of a function."""
    flow = [at for at, words in enumerate(instructions) if words[0] & 0xFFFF in _CONTROL_FLOW]
    return chance.choice(flow) if flow and chance.random() < 0.3 else chance.randrange(len(instructions))


def _new_instruction(chance, instructions, id_):
    """A place in a function, and any instruction that we read, with operands that are defined before it."""
    layouts = [layout_of(name_of("Op", words[0] & 0xFFFF)) for words in instructions]
    results = [at for at, layout in enumerate(layouts) if layout[:2] == ("t", "r") and instructions[at][2:]]
    at = chance.choice(results[len(results) * 2 // 3 :])
    earlier = [instructions[place] for place in results if place < at]
    near = chance.choices(earlier[-12:], k=2) + chance.choices(earlier, k=2)
    opcode, words = chance.choice([*_OPCODES, *[NUMBERS["Op"]["ExtInst"]] * 40]), []
    for kind in layout_of(name_of("Op", opcode)):
        for _ in range({"?": chance.randrange(2), "*": chance.randrange(4)}.get(kind[-1], 1)):
            source = chance.choice(near)
            words.append({"t": source[1], "r": id_, "i": source[2]}.get(kind[0], chance.randrange(5)))
    if opcode == NUMBERS["Op"]["ExtInst"]:
        words[2:4] = chance.choice([1, 1, 2, 3]), chance.randrange(82)
    return at, [(len(words) + 1) << 16 | opcode, *words]


def mutant(seed):
    """Most changes keep the instructions' lengths right, so that they get past the decoder."""
    chance = random.Random(seed)
    header, original = chance.choice(originals())
    instructions = list(original)
    for _ in range(chance.choice([1, 1, 1, 2, 4])):
        at = _choose_instruction(chance, instructions)
        words = instructions[at] = list(instructions[at])
        place, kind = chance.randrange(min(1, len(words) - 1), len(words)), chance.randrange(18)
        if kind < 4:
            words[place] = chance.randrange(header[3])
        elif kind < 6:
            words[place] = chance.choice([*_EXTREMES, words[place] ^ 1 << chance.randrange(32)])
        elif kind < 8:
            words[0] = words[0] & ~0xFFFF | chance.choice([*_OPCODES, (words[0] & 0xFFFF) + 1 & 0xFFFF])
        elif kind == 8:
            words[1:] = words[1:-1] if chance.random() < 0.5 else [*words[1:], chance.randrange(header[3])]
            words[0] = len(words) << 16 | words[0] & 0xFFFF
        elif kind == 9:
            del instructions[at]
        elif kind == 10:
            instructions.insert(chance.randrange(len(instructions)), instructions.pop(at))
        elif kind > 11:
            instructions.insert(*_new_instruction(chance, instructions, header[3] - 1))
        else:  # Another operand of an instruction of the same kind, which is often of the right kind too.
            words[place] = chance.choice([w for w in original if w[0] == words[0]] or [words])[place]
    return np.array([*header, *[word for words in instructions for word in words]], np.uint32).tobytes()


def is_read(spirv):
    """Raises unless both readers give a result or a CompileError, and so does compiling what was read."""
    with suppress(shaderir.CompileError):
        reflect(spirv)
    try:
        module = shaderir.from_spirv(spirv)
    except shaderir.CompileError as error:
        assert error.diagnostics[0].span or "Op" in str(error) or "header" in str(error), error
        return False
    shaderir.ir.verify(module)
    with suppress(shaderir.CompileError):
        shaderir.compile(module)
    return True


@click.command(help=__doc__)
@click.argument("start", type=int)
@click.argument("stop", type=int)
def main(start, stop):
    read, faults = 0, {}
    for seed in range(start, stop):
        try:
            read += is_read(mutant(seed))
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)[-3:]
            place = " ".join(f"{frame.name}:{frame.lineno}" for frame in frames)
            faults.setdefault(place, f"seed {seed}: {error!r:.200} at {place}")
    click.echo(
        "\n".join([*faults.values(), f"{stop - start} mutants, {read} read, {len(faults)} kinds of fault"])
    )
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
