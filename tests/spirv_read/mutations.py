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
from shaderir.spirv_format.grammar import NUMBERS
from shaderir.spirv_read import reflect
from shaderir.spirv_read.scope import OTHER_READERS, VALUE_READERS
from tests.spirv_read import flows, samples
from tests.spirv_read.support import MATRICES, SUBGROUPS, TYPES, glsl

_OPCODES = sorted(NUMBERS["Op"][name] for name in (*VALUE_READERS, *OTHER_READERS))
_EXTREMES = (0, 1, 2, 3, 4, 32, 64, 0xFFFF, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF)


@cache
def originals():
    """Each module as its header, and a list of words for each instruction."""
    debug = ("--target-env", "vulkan1.3", "-g")
    layouts = samples.layouts("scalar, row_major", "buffer", "std140")
    modules = [
        glsl(flows.program(1, functions=1)),
        glsl(layouts, TYPES, "EXT_scalar_block_layout"),
        glsl(samples.SPECIALIZED, flags=debug),
        glsl(samples.MATRIX_PRODUCT, *MATRICES),
        glsl(samples.IMAGES),
        glsl(samples.ODDS_AND_ENDS, TYPES, *SUBGROUPS, flags=(*debug[:2], "-gVS")),
        glsl(samples.VERTEX, stage="vert"),
        glsl(samples.FRAGMENT, stage="frag"),
    ]
    return [_split(module) for module in (*modules, *map(tools.optimize, modules[:1]))]


def _split(spirv):
    words, start, instructions = np.frombuffer(spirv, np.uint32).tolist(), 5, []
    while start < len(words):
        instructions.append(words[start : start + (words[start] >> 16)])
        start += len(instructions[-1])
    return words[:5], instructions


def mutant(seed):
    """Most changes keep the instructions' lengths right, so that they get past the decoder."""
    chance = random.Random(seed)
    header, original = chance.choice(originals())
    instructions = list(original)
    for _ in range(chance.choice([1, 1, 1, 2, 4])):
        at = chance.randrange(len(instructions))
        words = instructions[at] = list(instructions[at])
        place, kind = chance.randrange(min(1, len(words) - 1), len(words)), chance.randrange(12)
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
        else:  # Another operand of an instruction of the same kind, which is often of the right kind too.
            words[place] = chance.choice([w for w in original if w[0] == words[0]] or [words])[place]
    return np.array([*header, *[word for words in instructions for word in words]], np.uint32).tobytes()


def is_read(spirv):
    """Raises unless both readers give a result or a CompileError."""
    with suppress(shaderir.CompileError):
        reflect(spirv)
    try:
        module = shaderir.from_spirv(spirv)
    except shaderir.CompileError as error:
        assert "Op" in str(error) or "header" in str(error), error
        return False
    shaderir.ir.verify(module)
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
