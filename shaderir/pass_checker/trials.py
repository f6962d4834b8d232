"""The runs on which passes are checked: a grid and seeded inputs, fitted to the shader."""

import math
from collections.abc import Iterator, Mapping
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

# Small integers make sense as sizes and indices. A grid's sides differ, so that mixed-up axes show.
_TRIALS: list[tuple[Triple, Ranges]] = [
    ((1, 1, 1), Ranges((1, 8), (0.25, 2))),
    ((2, 1, 1), Ranges((16, 40), (-2, 2))),
    ((4, 3, 2), Ranges((0, 3), (-2, 2))),
    ((1, 1, 1), Ranges(None, (-2, 2))),
    ((2, 1, 1), Ranges((1, 8), None)),
]
# The lengths that a runtime-sized array is tried with. The first keeps loops over the array quick. The second
# exceeds the product of any two small integers. The last is for a shader that scatters its writes far apart.
_LENGTHS = (128, 2048, 1 << 20)
_ADDED_LENGTH = 1 << 14  # The least for an array that a pass adds, which may need an element for each branch.
_WIDE = 66_000  # The invocations of the wide trial, in which ids and indices pass 16 bits.
_MOST_BYTES = 1 << 26  # In one buffer.
_WIDE_BYTES = 1 << 23  # In all the buffers of the wide trial.

# Budgets count loop iterations. A trial on which the module as given needs more is not used.
_BUDGET = 5_000
_ONLY_BUDGET = 100_000  # If no trial is left, the first is tried again with this.
_WIDE_BUDGET = 16
_REPEAT_BUDGET = 200  # For all the repeats of one trial together.
_GROWTH = 20  # After a pass the budget is this many times as large, as passes add loops of their own.
_TOLERATED = DEFAULT_CHECKS - {"steps"}

# For each place that a module binds after some passes, what that binding was at first.
Links = Mapping[Place, Binding]


class Outcome(NamedTuple):
    buffers: Buffers  # By the place that each had in the module as given.
    added: dict[str, tuple[Binding, Bytes]]  # What passes have added, by the name that it first had.
    printed: Printed
    dispatch: Run
    batch: int  # How many workgroups ran together.

    @property
    def defined(self) -> bool:
        """With a race or an inactive lane the result is open, and a sound pass may change it."""
        return self.dispatch.faults.keys() <= {"bounds"}


class Trial:
    def __init__(
        self, interface: Interface, grid: Triple, ranges: Ranges, seed: list[int], elements: int
    ) -> None:
        self.interface, self.grid, self.ranges = interface, grid, ranges
        self._seed, self._elements = seed, elements
        random = np.random.default_rng(seed)
        self._places = {binding.name: (binding.group, binding.binding) for binding in interface.bindings}
        self.inputs: dict[Place, Bytes] = {}
        for binding in interface.bindings:
            self.inputs[self._places[binding.name]] = self._input(binding, elements, random)

    def _input(self, binding: Binding, elements: int, random: np.random.Generator) -> Bytes:
        if isinstance(binding.type, Sampler):
            return sample_sampler(binding.type, random)
        if isinstance(binding.type, Texture):
            x, y, z = np.multiply(self.grid, self.interface.workgroup_size).tolist()
            return sample_texture(binding.type, (x, y, z), elements, random, self.ranges)
        return sample(binding.type, _buffer_size(binding, elements), random, self.ranges)

    @property
    def has_large_integers(self) -> bool:
        return self.ranges.integers is None or math.prod(self.grid + self.interface.workgroup_size) > _WIDE

    def run(self, executable: Executable, budget: int, links: Links | None = None) -> Outcome:
        """Without `links`, the executable is that of the module as given."""
        buffers = {place: data.copy() for place, data in self.inputs.items()}
        bound = dict(buffers) if links is None else {}
        added = {}
        for place, first in (links or {}).items():
            if first.name in self._places:
                bound[place] = buffers[self._places[first.name]]
            else:
                bound[place] = self._added_input(first)
                added[first.name] = first, bound[place]
        data = executable.add_print_buffer(bound)
        executable.options = executable.options._replace(max_steps=budget)
        dispatch = executable.run(self.grid, bound, _TOLERATED)
        printed = executable.prints.decode(data) if executable.prints else Printed()
        return Outcome(buffers, added, printed, dispatch, executable.batch)

    def _added_input(self, binding: Binding) -> Bytes:
        """A new buffer starts as zeros, as counters and flags would."""
        if binding.space is Space.HANDLE:
            return self._input(binding, self._elements, np.random.default_rng(self._seed))
        return np.zeros(_buffer_size(binding, max(self._elements, _ADDED_LENGTH)), np.uint8)

    def repeat(self, executable: Executable, links: Links, before: Outcome) -> Outcome:
        if executable.has_atomics:
            # The order of atomics depends on which workgroups run together, and it must stay the same.
            executable.batch = before.batch
        return self.run(executable, _GROWTH * max(_BUDGET, before.dispatch.rounds), links)

    def shows(self, outcome: Outcome) -> bool:
        """Whether the run has left anything to compare."""
        changed = (not np.array_equal(data, outcome.buffers[place]) for place, data in self.inputs.items())
        return bool(outcome.printed.lines) or any(changed)

    def differences(self, before: Outcome, after: Outcome, tolerance: float) -> Iterator[Difference]:
        for binding in self.interface.bindings:
            place = self._places[binding.name]
            yield from _compare(binding, before.buffers[place], after.buffers[place], tolerance)
        for name, (binding, data) in after.added.items():
            if name in before.added:
                yield from _compare(binding, before.added[name][1], data, tolerance)
        old, new = before.printed, after.printed
        old_count, new_count = (len(printed.lines) + printed.dropped for printed in (old, new))
        if old_count != new_count:
            yield Difference("the number of printed lines", str(old_count), str(new_count), rounding=False)
        elif not old.dropped and not new.dropped:  # A full buffer may keep any of the lines.
            for old_line, new_line in zip(old.lines, new.lines, strict=True):
                if not _alike(old_line, new_line, tolerance):
                    yield Difference("a printed line", f"'{old_line}'", f"'{new_line}'", rounding=False)


def _buffer_size(binding: Binding, elements: int) -> int:
    size = max(binding.min_size, min(size_for(binding.type, elements), _MOST_BYTES))
    if size > _MOST_BYTES:
        raise ArgumentError(
            f"'{binding.name}' takes {size:,} bytes; passes are checked on at most {_MOST_BYTES:,}"
        )
    return size


def _compare(binding: Binding, before: Bytes, after: Bytes, tolerance: float) -> list[Difference]:
    """A read-only buffer is compared too, as a pass may have made it writable."""
    if binding.space is not Space.HANDLE:
        return compare(binding.name, binding.type, before, after, tolerance)
    return compare_texels(binding.name, before, after, tolerance) if binding.writable else []


def _alike(first: PrintedLine, second: PrintedLine, tolerance: float) -> bool:
    def form(line: PrintedLine) -> object:
        return line.invocation, [(value.dtype, value.shape) for value in line.values]

    if form(first) != form(second):
        return False
    pairs = zip(first.values, second.values, strict=True)
    return not any(differing(old.ravel(), new.ravel(), tolerance)[1].any() for old, new in pairs)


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
            has_edge_values = ranges.integers is None or ranges.floats is None
            for repeat in range(repeats if has_edge_values else 1):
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
    # Trials on which the shader races are kept only if there are no others.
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
    """Runs a trial. While the shader faults, tries larger arrays and textures, and then fewer workgroups."""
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
        x, y, _ = grid
        smaller = next(flatter for flatter in [(x, y, 1), (x, 1, 1), (1, 1, 1)] if flatter != grid)
        return _fit(executable, interface, smaller, ranges, seed, budget)
    return trial, outcome


def _wide(executable: Executable, interface: Interface, seed: int) -> dict[Trial, Outcome]:
    """The wide trial, if the shader gets through it.

    Its integers and its arrays end just inside the last workgroup, so that a test such as `id.x < n` fails
    for a few invocations.
    """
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
