"""Runs a module before and after each pass, to find the first pass that changes what it computes."""

import math
from collections.abc import Mapping

from shaderir import compiler, ir
from shaderir.core.errors import ArgumentError, Error
from shaderir.host.bindings import Binding
from shaderir.interpreter.executable import Executable, Place
from shaderir.interpreter.run import DEFAULT_CHECKS, Options, checked_subgroup_size
from shaderir.ir.interface import bindings_by_variable
from shaderir.pass_checker.renaming import Renaming, place_in_words
from shaderir.pass_checker.samples import Difference, tested_numbers
from shaderir.pass_checker.trials import Links, Outcome, Trial, first_outcomes
from shaderir.transforms import PassError

_LINES_SHOWN = 10
_HINTED_TOLERANCE = 0.05  # A fault that this tolerance would allow may be a deliberate loss of precision.


class ResultChanged(PassError):
    def __init__(self, pass_name: str, message: str) -> None:
        super().__init__(pass_name, message)
        self.pass_name, self.message = pass_name, message

    def __str__(self) -> str:
        return f"pass '{self.pass_name}' changes the result: {self.message}"


class PassChecker:
    """Make one before the passes run, and give it to `transforms.run` as `after_each`.

    It raises ResultChanged for a pass after which a compute entry point writes or prints something else,
    beyond rounding, or fails a check of the interpreter's that it passed before. For a pass that lowers
    precision, `tolerance` is the share of its size by which a float may move.
    """

    def __init__(
        self,
        module: ir.Module,
        entry_point: str | None = None,
        overrides: Mapping[str, float] | None = None,
        *,
        seed: int = 0,
        subgroup_size: int = 8,
        tolerance: float = 0.0,
    ) -> None:
        if not isinstance(module, ir.Module):
            raise ArgumentError(
                f"passes are checked on a module from shaderir.parse, not on {type(module).__name__}"
            )
        if not isinstance(seed, int) or seed < 0:
            raise ArgumentError(f"a seed is a whole number, 0 or more, not {seed!r}")
        if not isinstance(tolerance, int | float) or not 0 <= tolerance < math.inf:
            raise ArgumentError(f"a tolerance is a number, 0 or more, such as 0.01; not {tolerance!r}")
        self._overrides, self._seed, self._tolerance = dict(overrides or {}), seed, tolerance
        # The step budget is 0 here, because each trial sets its own.
        self._options = Options(DEFAULT_CHECKS, checked_subgroup_size(subgroup_size), 0)
        self._renaming = Renaming(module)
        self._text, self._passes = str(module), 0
        self._caveats: list[str] = []  # Why a change of the result may be no fault of the pass.
        self._notes: list[str] = []
        self._gone: set[str] = set()  # The entry points that passes have removed.
        self.rounding: list[str] = []  # The passes that have changed floats, but only by rounding.
        names = [entry_point] if entry_point else _compute_entry_points(module)
        if not names:
            raise ArgumentError("there is no compute entry point to run, so the passes cannot be checked")
        for entry in module.entry_points:
            if entry.stage != "compute" and not entry_point:
                self._notes.append(f"'{entry.name}' is a {entry.stage} shader, so it was not run")
        self._outcomes = {name: self._first_outcomes(module, name) for name in names}

    def _first_outcomes(self, module: ir.Module, name: str) -> dict[Trial, Outcome]:
        specialized, interface = compiler.specialize(module, name, self._overrides)
        tested, branches = tested_numbers(specialized), _branches(specialized)
        executable = Executable(specialized, interface.workgroup_size, self._options)
        outcomes = first_outcomes(executable, interface, self._seed, tested)
        if not all(outcome.defined for outcome in outcomes.values()):
            self._caveats.append(f"'{name}' has a race or reads an inactive lane, so its result is open")
        if not any(trial.shows(outcome) for trial, outcome in outcomes.items()):
            self._notes.append(f"'{name}' writes and prints nothing on these inputs, so little was checked")
        entered = {block for outcome in outcomes.values() for block in outcome.dispatch.entered}
        if missed := sorted({line for block, line in branches.items() if block not in entered}):
            self._notes.append(f"no input takes '{name}' to {_lines_in_words(missed)}")
        return outcomes

    def __call__(self, pass_name: str, module: ir.Module) -> None:
        self._passes += 1
        previous, self._text = self._text, str(module)
        if self._text == previous:
            return
        try:
            ir.verify(module)
        except ir.IRError as error:
            raise PassError(f"pass '{pass_name}' broke the module:\n{error}") from None
        entries = self._remaining_entry_points(pass_name, module)
        self._notes += [f"pass '{pass_name}' {change}" for change in self._renaming.follow(module)]
        settable = [inst for inst in module.root if isinstance(inst, ir.Override)]
        keys = {key for inst in settable for key in (inst.name, str(inst.id))}
        overrides = {key: value for key, value in self._overrides.items() if str(key) in keys}
        for name, entry in entries.items():
            try:
                specialized, interface = compiler.specialize(module, entry.name, overrides)
                links = self._links(pass_name, specialized)
                executable = Executable(specialized, interface.workgroup_size, self._options)
                self._recheck(pass_name, name, executable, links)
            except ResultChanged:
                raise
            except Error as error:
                raise ResultChanged(pass_name, f"'{name}' ran before it, and now fails:\n{error}") from None

    def _remaining_entry_points(self, pass_name: str, module: ir.Module) -> dict[str, ir.Function]:
        """The entry points that are still to be checked, by the names that they had at first."""
        entries = {name: self._renaming.entry_point(name, module) for name in self._outcomes}
        remaining = {name: entry for name, entry in entries.items() if entry}
        gone = [name for name in entries if name not in remaining and name not in self._gone]
        if not remaining:
            raise ResultChanged(pass_name, f"the entry point '{next(iter(gone or entries))}' is gone")
        self._notes += [f"pass '{pass_name}' removes the entry point '{name}'" for name in gone]
        self._gone.update(gone)
        return remaining

    def _links(self, pass_name: str, specialized: ir.Module) -> Links:
        links: dict[Place, Binding] = {}
        for binding in bindings_by_variable(specialized).values():
            first = self._renaming.first[binding.name]
            # IR that was read from SPIR-V may have had several variables on one binding from the start.
            other = links.setdefault((binding.group, binding.binding), first)
            if (other.group, other.binding) != (first.group, first.binding):
                clash = f"'{other.name}' and '{first.name}' are now both at {place_in_words(binding)}"
                raise ResultChanged(pass_name, clash)
        return links

    def _recheck(self, pass_name: str, name: str, executable: Executable, links: Links) -> None:
        outcomes = self._outcomes[name]
        for trial, before in outcomes.items():
            outcomes[trial] = after = trial.repeat(executable, links, before)
            differences = []
            if pass_name not in self.rounding or self._keeps_rounding_small(trial):
                differences = list(trial.differences(before, after, self._tolerance))
            if wrong := next((found for found in differences if not found.rounding), None):
                is_near = all(found.rounding for found in trial.differences(before, after, _HINTED_TOLERANCE))
                raise ResultChanged(pass_name, self._describe(wrong, name, trial, is_near))
            for kind, fault in after.dispatch.faults.items():
                if kind not in before.dispatch.faults:
                    raise fault
            if differences and pass_name not in self.rounding:
                self.rounding.append(pass_name)

    def _keeps_rounding_small(self, trial: Trial) -> bool:
        """Edge floats can blow a change of rounding up to any size, and large integers overflow an f16."""
        return trial.ranges.floats is not None and not (self._tolerance and trial.has_large_integers)

    def _describe(self, wrong: Difference, name: str, trial: Trial, is_near: bool) -> str:
        run = f"entry point '{name}', workgroups {trial.grid}, seed {self._seed}"
        notes = list(self._caveats)
        if is_near:
            notes.append(
                f"if the pass is meant to lower precision, a --tolerance of {_HINTED_TOLERANCE} allows this"
            )
        return _with_notes(f"{wrong.where} was {wrong.before} and is now {wrong.after} ({run})", notes)

    def summary(self) -> str:
        runs = sum(map(len, self._outcomes.values()))
        counts = f"{self._passes} pass{'es' * (self._passes != 1)} on {runs} seeded input{'s' * (runs != 1)}"
        notes = [
            *(f"pass '{name}' changes how floats round" for name in self.rounding),
            *self._caveats,
            *self._notes,
        ]
        within = f", within a tolerance of {self._tolerance:g}" if self._tolerance else ""
        return _with_notes(f"checked {counts}: the results are the same{within}", notes)


def _with_notes(text: str, notes: list[str]) -> str:
    return "\n".join([text, *(f"note: {note}" for note in notes)])


def _lines_in_words(lines: list[int]) -> str:
    shown = ", ".join(map(str, lines[:_LINES_SHOWN]))
    if len(lines) > _LINES_SHOWN:
        shown += ", ..."
    return f"line {shown}" if len(lines) == 1 else f"lines {shown}"


def _compute_entry_points(module: ir.Module) -> list[str]:
    return [function.name for function in module.entry_points if function.stage == "compute"]


def _branches(module: ir.Module) -> dict[ir.Block, int]:
    """The first line of each branch that does more than jump."""
    blocks = [block for inst in module.walk() if isinstance(inst, ir.If | ir.Switch) for block in inst.blocks]
    starts = {block: block.first for block in blocks if block.first is not block.last}
    return {block: first.span.line for block, first in starts.items() if first and first.span}
