"""Runs a module before and after each pass, to find the first pass that changes what it computes."""

from collections.abc import Mapping

from shaderir import compiler, ir
from shaderir.core.errors import ArgumentError, Error
from shaderir.interpreter.executable import Executable
from shaderir.interpreter.run import DEFAULT_CHECKS, Options, checked_subgroup_size
from shaderir.pass_checker.samples import tested_numbers
from shaderir.pass_checker.trials import Outcome, Trial, first_outcomes
from shaderir.transforms import PassError

_LINES_SHOWN = 10


class ResultChanged(PassError):
    def __init__(self, pass_name: str, message: str) -> None:
        super().__init__(pass_name, message)
        self.pass_name, self.message = pass_name, message

    def __str__(self) -> str:
        return f"pass '{self.pass_name}' changes the result: {self.message}"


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
        if not isinstance(module, ir.Module):
            raise ArgumentError(
                f"passes are checked on a module from shaderir.parse, not on {type(module).__name__}"
            )
        if not isinstance(seed, int) or seed < 0:
            raise ArgumentError(f"a seed is a whole number, 0 or more, not {seed!r}")
        self._overrides, self._seed = dict(overrides or {}), seed
        self._options = Options(
            DEFAULT_CHECKS, checked_subgroup_size(subgroup_size), 0
        )  # Trials set the budget.
        self._text, self._passes = str(module), 0
        self._caveats: list[str] = []  # Why a change of the result may be no fault of the pass.
        self._notes: list[str] = []
        self._gone: set[str] = set()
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
            lines = ", ".join(map(str, missed[:_LINES_SHOWN])) + ", ..." * (len(missed) > _LINES_SHOWN)
            self._notes.append(f"no input takes '{name}' to line{'s' * (len(missed) > 1)} {lines}")
        return outcomes

    def __call__(self, pass_name: str, module: ir.Module) -> None:
        self._passes += 1
        previous, self._text = self._text, str(module)
        if self._text == previous:
            return
        remaining = [name for name in _compute_entry_points(module) if name in self._outcomes]
        if not remaining:
            raise ResultChanged(pass_name, f"the entry point '{next(iter(self._outcomes))}' is gone")
        gone = [name for name in self._outcomes if name not in remaining and name not in self._gone]
        self._gone.update(gone)
        self._notes += [f"pass '{pass_name}' removes the entry point '{name}'" for name in gone]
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
                self._recheck(
                    pass_name, name, Executable(specialized, interface.workgroup_size, self._options)
                )
            except ResultChanged:
                raise
            except Error as error:
                raise ResultChanged(pass_name, f"'{name}' ran before it, and now fails:\n{error}") from None

    def _recheck(self, pass_name: str, name: str, executable: Executable) -> None:
        outcomes = self._outcomes[name]
        for trial, before in outcomes.items():
            outcomes[trial] = after = trial.repeat(executable, before)
            # Large floats and ties can blow a change of rounding up to any size.
            comparable = trial.ranges.floats or pass_name not in self.rounding
            differences = list(trial.differences(before, after)) if comparable else []
            if wrong := next((found for found in differences if not found.rounding), None):
                run = f"entry point '{name}', workgroups {trial.grid}, seed {self._seed}"
                caveats = "".join(f"\nnote: {note}" for note in self._caveats)
                raise ResultChanged(
                    pass_name, f"{wrong.where} was {wrong.before} and is now {wrong.after} ({run}){caveats}"
                )
            for kind, fault in after.dispatch.faults.items():
                if kind not in before.dispatch.faults:
                    raise fault
            if differences and pass_name not in self.rounding:
                self.rounding.append(pass_name)

    def summary(self) -> str:
        runs = sum(map(len, self._outcomes.values()))
        counts = f"{self._passes} pass{'es' * (self._passes != 1)} on {runs} seeded input{'s' * (runs != 1)}"
        notes = [
            *(f"pass '{name}' changes how floats round" for name in self.rounding),
            *self._caveats,
            *self._notes,
        ]
        return "\n".join(
            [f"checked {counts}: the results are the same", *(f"note: {note}" for note in notes)]
        )


def _compute_entry_points(module: ir.Module) -> list[str]:
    return [function.name for function in module.entry_points if function.stage == "compute"]


def _branches(module: ir.Module) -> dict[ir.Block, int]:
    """The first line of each branch that does more than jump."""
    blocks = [block for inst in module.walk() if isinstance(inst, ir.If | ir.Switch) for block in inst.blocks]
    starts = {block: block.first for block in blocks if block.first is not block.last}
    return {block: first.span.line for block, first in starts.items() if first and first.span}
