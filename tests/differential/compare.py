"""Runs generated programs in every way that we can, and compares the outputs with the interpreter's.

python -m tests.differential.compare 0 5000      # the seeds from 0 to 4999
python -m tests.differential.compare 17 --show   # the program of seed 17
python -m tests.differential.compare 0 500 --extended
python -m tests.differential.compare 0 2000 --only SPIR-V   # the ways whose names have that word
"""

import re
import sys
from contextlib import closing
from functools import cache

import click
import numpy as np

import shaderir
from shaderir.spirv_emit import tools
from tests.differential.dawn import Dawn
from tests.differential.programs import generate


def disagreements(program, device, dawn, only=""):
    """What went wrong, by the name of the way in which the program was run. `only` is part of a name."""
    buffers = list(program.buffers.values())
    on_dawn = not program.extended and not only  # Dawn lacks most of the extra scalars.
    if on_dawn:
        dawn.submit(_with_explicit_zeros(program.source), buffers)

    def run(runner, code, **options):
        arrays = {name: np.frombuffer(data, np.uint8).copy() for name, data in program.buffers.items()}
        runner.kernel(code, **options).dispatch((1, 1, 1), **arrays)
        return arrays["output"]

    def round_trip():
        optimized = module.clone()
        shaderir.transforms.run(optimized, ["optimize"])
        printed = shaderir.to_wgsl(optimized)
        if on_dawn:
            dawn.submit(printed)
            dawn.result()
        return run(interpreter, printed)

    @cache
    def read_back():
        shader = shaderir.compile(module)
        names = {(binding.group, binding.binding): binding.name for binding in shader.bindings}
        return shaderir.from_spirv(tools.optimize(shader.spirv, shader.target)), names

    def through_spirv(runner):
        """The SPIR-V has no names, may have lost a dead binding, and reads a uniform 16 bytes at a time."""
        read, names = read_back()
        kernel, arrays = runner.kernel(read), {}
        for binding in kernel.bindings:
            data = program.buffers[name := names[binding.group, binding.binding]]
            arrays[name] = np.frombuffer(data.ljust(binding.min_size, b"\0"), np.uint8).copy()
        kernel.dispatch(1, **{b.name: arrays[names[b.group, b.binding]] for b in kernel.bindings})
        return arrays["output"]

    interpreter = shaderir.Interpreter(checks=False)
    ways = {
        "interpreter": lambda: run(interpreter, module),
        "device": lambda: run(device, module),
        "device, optimized": lambda: run(device, module, passes=["optimize"]),
        **({"Dawn": dawn.result} if on_dawn else {}),
        "optimized, printed as WGSL": round_trip,
        "through SPIR-V and spirv-opt, interpreter": lambda: through_spirv(interpreter),
        "through SPIR-V and spirv-opt, device": lambda: through_spirv(device),
    }
    ways = {name: way for name, way in ways.items() if only in name or name == "interpreter"}
    try:
        module = shaderir.parse(program.source)
    except shaderir.Error as error:
        ways = {"Dawn": dawn.result} if on_dawn else {}
        faults = {"parse": str(error)}
    else:
        faults = {}
    expected = None
    for name, way in ways.items():
        try:
            words = _words(way(), program)
        except Exception as error:
            faults[name] = f"{type(error).__name__}: {error}"
            continue
        expected = words if expected is None else expected
        if wrong := np.flatnonzero(words != expected).tolist():
            faults[name] = f"words {wrong} are {words[wrong].tolist()}, not {expected[wrong].tolist()}"
    return faults


def _with_explicit_zeros(source):
    """Dawn may leave the last round's value in a loop's `var x: T;`, which WGSL zeroes in every round."""
    return re.sub(r"var (\w+): ([^;]+);", r"var \1 = \2();", source)


def _words(output, program):
    data = np.frombuffer(output, np.uint8).copy()
    for offset, scalar in program.floats:
        number = data[offset : offset + scalar.dtype.itemsize].view(scalar.dtype)
        number[number == 0] = 0
    return data.view(np.uint32)


@click.command(help=__doc__)
@click.argument("start", type=int)
@click.argument("stop", type=int, required=False)
@click.option("--show", is_flag=True, help="Print the programs instead of running them.")
@click.option("--extended", is_flag=True, help="Add subgroups, f16 and the 8-, 16- and 64-bit scalars.")
@click.option("--only", default="", help="Compare only the ways with this in their names.")
def main(start, stop, show, extended, only):
    seeds = range(start, start + 1 if stop is None else stop)
    if show:
        return click.echo("\n".join(generate(seed, extended).source for seed in seeds))
    failed = 0
    with shaderir.Device(cache=False) as device, closing(Dawn()) as dawn:
        for count, seed in enumerate(seeds, 1):
            faults = disagreements(generate(seed, extended), device, dawn, only)
            failed += bool(faults)
            for name, fault in faults.items():
                click.echo(f"seed {seed}: {name}: {fault}")
            if count % 100 == 0 or count == len(seeds):
                click.echo(f"{count} programs run, {failed} with a disagreement")
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
