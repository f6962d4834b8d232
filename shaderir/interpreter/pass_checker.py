"""Runs a module before and after each pass, to find the first pass that changes what it computes."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from shaderir import compiler, ir
from shaderir.core.errors import ArgumentError, Error
from shaderir.core.host_layout import size_for
from shaderir.core.printing import PrintedLine
from shaderir.core.reflection import Interface
from shaderir.interpreter.faults import DEFAULT_CHECKS, CheckError, Kind, Triple
from shaderir.interpreter.machine import Options
from shaderir.interpreter.program import Buffers, Program
from shaderir.interpreter.samples import Difference, Ranges, compare, differing, sample
from shaderir.transforms import PassError

# Small integers make sense as sizes and indices.
_TRIALS: list[tuple[Triple, Ranges]] = [
    ((1, 1, 1), Ranges((1, 8), (0.25, 2))),
    ((2, 1, 1), Ranges((16, 40), (-2, 2))),
    ((2, 2, 1), Ranges((0, 3), (-2, 2))),
    ((1, 1, 1), Ranges(None, (-2, 2))),
    ((2, 1, 1), Ranges((1, 8), None)),
]
# Elements of a runtime-sized array, each with the faults that call for more. Short arrays keep loops over
# them quick; the next length is past the product of two sizes; the last keeps clamped writes apart.
_LENGTHS: list[tuple[int, set[Kind]]] = [(128, {"bounds"}), (2048, {"bounds", "race"}), (1 << 20, set())]
_MOST_BYTES = 1 << 26
_BUDGET = 5_000  # Loop iterations. Inputs on which the module as given takes more are not used.
_ONLY_BUDGET = 100_000  # Where that leaves none, the first are tried again with this.
_REPEAT_BUDGET = 200  # For all the repeats of one trial.
_GROWTH = 20  # Passes add loops of their own.
_TOLERATED = DEFAULT_CHECKS - {"steps"}


class ResultChanged(PassError):
    def __init__(self, pass_name: str, message: str) -> None:
        super().__init__(pass_name, message)
        self.pass_name, self.message = pass_name, message

    def __str__(self) -> str:
        return f"pass '{self.pass_name}' changes the result: {self.message}"


class _Outcome(NamedTuple):
    buffers: Buffers
    lines: list[PrintedLine]
    faults: Mapping[Kind, CheckError]
    rounds: int


class _Trial:
    def __init__(self, interface: Interface, number: int, seed: int, budget: int, elements: int) -> None:
        self.interface, self.budget = interface, budget
        self.grid, self.ranges = _TRIALS[number % len(_TRIALS)]
        random = np.random.default_rng([seed, number])
        count = max(elements, math.prod(self.grid + interface.workgroup_size))
        self.inputs = {}
        for binding in interface.bindings:
            size = max(binding.min_size, min(size_for(binding.type, count), _MOST_BYTES))
            if size > _MOST_BYTES:
                raise ArgumentError(
                    f"'{binding.name}' takes {size:,} bytes; passes are checked on at most {_MOST_BYTES:,}"
                )
            self.inputs[binding.group, binding.binding] = sample(binding.type, size, random, self.ranges)

    def run(self, program: Program, budget: int) -> _Outcome:
        buffers, prints = {place: data.copy() for place, data in self.inputs.items()}, program.prints
        if prints:
            printed = buffers[prints.binding.group, prints.binding.binding] = np.zeros(
                prints.nbytes, np.uint8
            )
        program.options = program.options._replace(max_steps=budget)
        dispatch = program.run(self.grid, buffers, _TOLERATED)
        decoded = prints.decode(printed) if prints else None
        # Which lines a full buffer keeps depends on the order of the invocations.
        lines = decoded.lines if decoded and not decoded.dropped else []
        return _Outcome(buffers, lines, dispatch.faults, dispatch.rounds)

    def differences(self, before: _Outcome, after: _Outcome) -> list[Difference]:
        found = []
        for binding in self.interface.bindings:
            place = binding.group, binding.binding
            if binding.writable:
                found += compare(binding.name, binding.type, before.buffers[place], after.buffers[place])
        if len(before.lines) != len(after.lines):
            return [
                *found,
                Difference(
                    "the number of printed lines", str(len(before.lines)), str(len(after.lines)), False
                ),
            ]
        pairs = zip(before.lines, after.lines, strict=True)
        return found + [
            Difference("a printed line", f"'{a}'", f"'{b}'", False) for a, b in pairs if not _alike(a, b)
        ]


def _alike(first: PrintedLine, second: PrintedLine) -> bool:
    kinds = [(line.invocation, [(v.dtype, v.shape) for v in line.values]) for line in (first, second)]
    pairs = zip(first.values, second.values, strict=True)
    return kinds[0] == kinds[1] and not any(differing(a.ravel(), b.ravel())[1].any() for a, b in pairs)


class PassChecker:
    """Make one before the passes run, and give it to `transforms.run` as `after_each`.

    It raises ResultChanged for a pass after which a compute entry point writes or prints something else,
    beyond rounding, or fails a check of the interpreter's that it passed before.
    """

    def __init__(
        self,
        module: ir.Module,
        entry_point: str | None = None,
        overrides: Mapping[str, float] | None = None,
        *,
        seed: int = 0,
        subgroup_size: int = 8,
    ) -> None:
        if not isinstance(seed, int) or seed < 0:
            raise ArgumentError(f"a seed is a whole number, 0 or more, not {seed!r}")
        self._overrides, self._seed = dict(overrides or {}), seed
        self._options = Options(DEFAULT_CHECKS, subgroup_size, _BUDGET)
        self._text, self._passes = str(module), 0
        self._notes: list[str] = []
        self.rounding: list[str] = []  # The passes that have changed floats, but only by rounding.
        names = [entry_point] if entry_point else _compute_entry_points(module)
        if not names:
            raise ArgumentError("there is no compute entry point to run, so the passes cannot be checked")
        self._outcomes = {name: self._first_outcomes(module, name) for name in names}

    def _first_outcomes(self, module: ir.Module, name: str) -> dict[_Trial, _Outcome]:
        specialized, interface = compiler.specialize(module, name, self._overrides)
        program = Program(specialized, interface.workgroup_size, self._options)
        outcomes: dict[_Trial, _Outcome] = {}
        for first, (_, ranges) in enumerate(_TRIALS):
            rounds = 0
            for repeat in range(_repeats(interface) if None in ranges else 1):
                try:
                    trial, outcome = self._try_inputs(
                        program, interface, first + repeat * len(_TRIALS), _BUDGET
                    )
                except CheckError:
                    break
                outcomes[trial] = outcome
                if (rounds := rounds + outcome.rounds) > _REPEAT_BUDGET:
                    break
        if not outcomes:
            try:
                outcomes.update([self._try_inputs(program, interface, 0, _ONLY_BUDGET)])
            except CheckError as error:
                raise ArgumentError(f"the passes cannot be checked on '{name}':\n{error}") from None
        # With a race or an inactive lane the result is open, and a sound pass may change it.
        defined = {trial: found for trial, found in outcomes.items() if found.faults.keys() <= {"bounds"}}
        if not defined:
            self._notes.append(f"'{name}' has a race or reads an inactive lane, so its result is open")
        if not any(_shows(trial, found) for trial, found in (defined or outcomes).items()):
            self._notes.append(f"'{name}' writes and prints nothing on these inputs, so little was checked")
        return defined or outcomes

    def _try_inputs(
        self, program: Program, interface: Interface, number: int, budget: int
    ) -> tuple[_Trial, _Outcome]:
        """Where the shader is at fault, it may only need longer arrays, or a single workgroup."""
        for elements, too_short in _LENGTHS:
            trial = _Trial(interface, number, self._seed, budget, elements)
            outcome = trial.run(program, budget)
            if not too_short <= outcome.faults.keys():
                break
        if "race" in outcome.faults and trial.grid != (1, 1, 1):
            trial.grid = (1, 1, 1)
            outcome = trial.run(program, budget)
        return trial, outcome

    def __call__(self, pass_name: str, module: ir.Module) -> None:
        self._passes += 1
        previous, self._text = self._text, str(module)
        if self._text == previous:
            return
        remaining = [name for name in _compute_entry_points(module) if name in self._outcomes]
        if not remaining:
            raise ResultChanged(pass_name, f"the entry point '{next(iter(self._outcomes))}' is gone")
        try:
            ir.verify(module)
        except ir.IRError as error:
            raise PassError(f"pass '{pass_name}' broke the module:\n{error}") from None
        settable = [inst for inst in module.root if isinstance(inst, ir.Override)]
        keys = {key for inst in settable for key in (inst.name, str(inst.id))}
        overrides = {key: value for key, value in self._overrides.items() if str(key) in keys}
        for name in remaining:
            try:
                specialized, interface = compiler.specialize(module, name, overrides)
                self._recheck(pass_name, name, Program(specialized, interface.workgroup_size, self._options))
            except ResultChanged:
                raise
            except Error as error:
                raise ResultChanged(pass_name, f"'{name}' ran before it, and now fails:\n{error}") from None

    def _recheck(self, pass_name: str, name: str, program: Program) -> None:
        outcomes = self._outcomes[name]
        for trial, before in outcomes.items():
            outcomes[trial] = after = trial.run(program, trial.budget * _GROWTH)
            # Large floats and ties can blow a change of rounding up to any size.
            comparable = trial.ranges.floats or pass_name not in self.rounding
            differences = trial.differences(before, after) if comparable else []
            if wrong := next((found for found in differences if not found.rounding), None):
                run = f"entry point '{name}', workgroups {trial.grid}, seed {self._seed}"
                caveats = "".join(f"\nnote: {note}" for note in self._notes)
                raise ResultChanged(
                    pass_name, f"{wrong.where} was {wrong.before} and is now {wrong.after} ({run}){caveats}"
                )
            for kind, fault in after.faults.items():
                if kind not in before.faults:
                    raise fault
            if differences and pass_name not in self.rounding:
                self.rounding.append(pass_name)

    def summary(self) -> str:
        runs = sum(map(len, self._outcomes.values()))
        counts = f"{self._passes} pass{'es' * (self._passes != 1)} on {runs} seeded input{'s' * (runs != 1)}"
        notes = [*(f"pass '{name}' changes how floats round" for name in self.rounding), *self._notes]
        return "\n".join(
            [f"checked {counts}: the results are the same", *(f"note: {note}" for note in notes)]
        )


def _repeats(interface: Interface) -> int:
    """A few invocations meet only a few edge values in one run."""
    return max(1, min(24, 128 // math.prod(interface.workgroup_size)))


def _compute_entry_points(module: ir.Module) -> list[str]:
    return [function.name for function in module.entry_points if function.stage == "compute"]


def _shows(trial: _Trial, outcome: _Outcome) -> bool:
    changed = (not np.array_equal(data, outcome.buffers[place]) for place, data in trial.inputs.items())
    return bool(outcome.lines) or any(changed)
