"""The runs on which passes are checked: a grid and seeded inputs, fitted to the shader."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.core.layout import runtime_array
from shaderir.core.types import Sampler, Space, Texture
from shaderir.host.bindings import Binding, Interface
from shaderir.host.faults import CheckError, Triple
from shaderir.host.placement import size_for
from shaderir.host.prints import Printed, PrintedLine
from shaderir.interpreter.executable import Buffers, Executable, Place
from shaderir.interpreter.run import DEFAULT_CHECKS, Run
from shaderir.pass_checker.images import compare_texels, sample_sampler, sample_texture
from shaderir.pass_checker.samples import Bytes, Difference, Ranges, compare, differing, sample

# Small integers make sense as sizes and indices. No two sides of one grid are alike.
_TRIALS: list[tuple[Triple, Ranges]] = [
    ((1, 1, 1), Ranges((1, 8), (0.25, 2))),
    ((2, 1, 1), Ranges((16, 40), (-2, 2))),
    ((4, 3, 2), Ranges((0, 3), (-2, 2))),
    ((1, 1, 1), Ranges(None, (-2, 2))),
    ((2, 1, 1), Ranges((1, 8), None)),
]
# Elements of a runtime-sized array. Short arrays keep loops over them quick; the next length is past the
# product of two sizes; the last keeps clamped writes apart.
_LENGTHS = (128, 2048, 1 << 20)
_WIDE = 66_000  # Invocations, so that ids and indices pass 16 bits.
_MOST_BYTES, _WIDE_BYTES = 1 << 26, 1 << 23
_BUDGET = 5_000  # Loop iterations. Inputs on which the module as given takes more are not used.
_ONLY_BUDGET = 100_000  # Where that leaves none, the first are tried again with this.
_WIDE_BUDGET = 16
_REPEAT_BUDGET = 200  # For all the repeats of one trial.
_GROWTH = 20  # Passes add loops of their own.
_TOLERATED = DEFAULT_CHECKS - {"steps"}


class Outcome(NamedTuple):
    buffers: Buffers
    printed: Printed
    dispatch: Run
    batch: int

    @property
    def defined(self) -> bool:
        """With a race or an inactive lane the result is open, and a sound pass may change it."""
        return self.dispatch.faults.keys() <= {"bounds"}


class Trial:
    def __init__(
        self, interface: Interface, grid: Triple, ranges: Ranges, seed: list[int], elements: int
    ) -> None:
        self.interface, self.grid, self.ranges = interface, grid, ranges
        random = np.random.default_rng(seed)
        self.inputs: dict[Place, Bytes] = {}
        for binding in interface.bindings:
            self.inputs[binding.group, binding.binding] = self._input(binding, elements, random)

    def _input(self, binding: Binding, elements: int, random: np.random.Generator) -> Bytes:
        if isinstance(binding.type, Sampler):
            return sample_sampler(binding.type, random)
        if isinstance(binding.type, Texture):
            x, y, z = np.multiply(self.grid, self.interface.workgroup_size).tolist()
            return sample_texture(binding.type, (x, y, z), elements, random, self.ranges)
        size = max(binding.min_size, min(size_for(binding.type, elements), _MOST_BYTES))
        if size > _MOST_BYTES:
            raise ArgumentError(
                f"'{binding.name}' takes {size:,} bytes; passes are checked on at most {_MOST_BYTES:,}"
            )
        return sample(binding.type, size, random, self.ranges)

    def run(self, executable: Executable, budget: int) -> Outcome:
        buffers = {place: data.copy() for place, data in self.inputs.items()}
        data = executable.add_print_buffer(buffers)
        executable.options = executable.options._replace(max_steps=budget)
        dispatch = executable.run(self.grid, buffers, _TOLERATED)
        return Outcome(
            buffers,
            executable.prints.decode(data) if executable.prints else Printed(),
            dispatch,
            executable.batch,
        )

    def repeat(self, executable: Executable, before: Outcome) -> Outcome:
        if executable.has_atomics:  # Their order must stay, and it depends on which workgroups run together.
            executable.batch = before.batch
        return self.run(executable, _GROWTH * max(_BUDGET, before.dispatch.rounds))

    def shows(self, outcome: Outcome) -> bool:
        changed = (not np.array_equal(data, outcome.buffers[place]) for place, data in self.inputs.items())
        return bool(outcome.printed.lines) or any(changed)

    def differences(self, before: Outcome, after: Outcome) -> Iterator[Difference]:
        for binding in self.interface.bindings:
            place = binding.group, binding.binding
            if binding.writable and binding.space is Space.HANDLE:
                yield from compare_texels(binding.name, before.buffers[place], after.buffers[place])
            elif binding.writable:
                yield from compare(binding.name, binding.type, before.buffers[place], after.buffers[place])
        old, new = before.printed, after.printed
        counts = [len(printed.lines) + printed.dropped for printed in (old, new)]
        if counts[0] != counts[1]:
            yield Difference("the number of printed lines", str(counts[0]), str(counts[1]), False)
        elif not old.dropped and not new.dropped:  # Which lines a full buffer keeps is open.
            pairs = zip(old.lines, new.lines, strict=True)
            yield from (
                Difference("a printed line", f"'{a}'", f"'{b}'", False) for a, b in pairs if not _alike(a, b)
            )


def _alike(first: PrintedLine, second: PrintedLine) -> bool:
    kinds = [(line.invocation, [(v.dtype, v.shape) for v in line.values]) for line in (first, second)]
    pairs = zip(first.values, second.values, strict=True)
    return kinds[0] == kinds[1] and not any(differing(a.ravel(), b.ravel())[1].any() for a, b in pairs)


def first_outcomes(
    executable: Executable, interface: Interface, seed: int, tested: tuple[int | float, ...]
) -> dict[Trial, Outcome]:
    """The trials that the shader as given gets through, with what it makes of them."""
    outcomes: dict[Trial, Outcome] = {}
    width = math.prod(interface.workgroup_size)
    repeats = max(1, min(24, 128 // width))  # A few invocations meet only a few edge values in one run.
    for number, (grid, ranges) in enumerate(_TRIALS):
        rounds = 0
        with suppress(CheckError):
            for repeat in range(repeats if None in ranges else 1):
                seeds = [seed, number + repeat * len(_TRIALS)]
                trial, outcome = _fit(
                    executable, interface, grid, ranges._replace(tested=tested), seeds, _BUDGET
                )
                outcomes[trial] = outcome
                if (rounds := rounds + outcome.dispatch.rounds) > _REPEAT_BUDGET:
                    break
    if not outcomes:
        try:
            outcomes.update([_fit(executable, interface, *_TRIALS[0], [seed], _ONLY_BUDGET)])
        except CheckError as error:
            raise ArgumentError(
                f"the passes cannot be checked on '{interface.entry_point}':\n{error}"
            ) from None
    outcomes = {trial: outcome for trial, outcome in outcomes.items() if outcome.defined} or outcomes
    if (
        executable.suits_large_grids
        and all(binding.space.host_shared for binding in interface.bindings)  # No texture is that wide.
        and sum(size_for(b.type, _WIDE) for b in interface.bindings) <= _WIDE_BYTES
    ):
        with suppress(CheckError):
            outcomes.update(_wide(executable, interface, seed))
    return outcomes


def _fit(
    executable: Executable, interface: Interface, grid: Triple, ranges: Ranges, seed: list[int], budget: int
) -> tuple[Trial, Outcome]:
    """Where the shader is at fault, it may only need larger arrays or textures, or fewer workgroups."""
    invocations = math.prod(grid + interface.workgroup_size)
    sized = {
        binding.name
        for binding in interface.bindings
        if runtime_array(binding.type) or binding.space is Space.HANDLE
    }
    found: list[tuple[Trial, Outcome]] = []
    for elements in dict.fromkeys(max(length, invocations) for length in _LENGTHS):
        trial = Trial(interface, grid, ranges, seed, elements)
        try:
            found.append((trial, trial.run(executable, budget)))
        except CheckError:
            if not found:
                raise
            break
        faults = found[-1][1].dispatch.faults
        too_short = "bounds" in faults and faults["bounds"].variable in sized
        if not too_short or (len(found) > 1 and "race" not in faults):
            break
    trial, outcome = min(found, key=lambda pair: len(pair[1].dispatch.faults))
    if "race" in outcome.dispatch.faults and grid != (1, 1, 1):
        smaller = (grid[0], grid[1], 1) if grid[2] > 1 else (grid[0], 1, 1) if grid[1] > 1 else (1, 1, 1)
        return _fit(executable, interface, smaller, ranges, seed, budget)
    return trial, outcome


def _wide(executable: Executable, interface: Interface, seed: int) -> dict[Trial, Outcome]:
    """Sizes and arrays end just inside the last workgroup, so that tests of the ids are put to use."""
    width = math.prod(interface.workgroup_size)
    grid = _WIDE // width + 1, 1, 1
    count = grid[0] * width
    for elements in (count - 1, count):
        trial = Trial(interface, grid, Ranges((count - 9, count - 1), (-2, 2)), [seed], elements)
        outcome = trial.run(executable, _WIDE_BUDGET)
        if outcome.defined:
            return {trial: outcome}
        if "bounds" not in outcome.dispatch.faults:
            break
    return {}
