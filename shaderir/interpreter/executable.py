"""An entry point, translated and ready to run on buffers of bytes."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shaderir import ir, transforms
from shaderir.core.errors import ArgumentError
from shaderir.core.headroom import Headroom
from shaderir.core.layout import size_of
from shaderir.core.types import Array, Pointer, Sampler, Space, Struct, Type, is_handle
from shaderir.host.faults import CheckError, Kind, Triple
from shaderir.host.placement import size_for
from shaderir.host.prints import BUFFER_NAME
from shaderir.host.textures import sampler_state
from shaderir.interpreter import arithmetic, subgroup_matrices, synchronization, textures  # noqa: F401 (rules)
from shaderir.interpreter.control import Join
from shaderir.interpreter.float_sums import float_sums
from shaderir.interpreter.hindsight import Hindsight, ReadMatters
from shaderir.interpreter.images import bound_handle, sampler_bytes
from shaderir.interpreter.lanes import Lanes
from shaderir.interpreter.machine import Machine
from shaderir.interpreter.memory import assemble
from shaderir.interpreter.progress import may_wait_for_workgroups
from shaderir.interpreter.races import MOST_INVOCATIONS, MOST_WORKGROUPS, start_stamps
from shaderir.interpreter.run import Observer, Options, Run, checked_subgroup_size
from shaderir.interpreter.schedules import WORKGROUP_TURNS, Contents, Schedule, differences
from shaderir.interpreter.translation import Step, Translator
from shaderir.interpreter.turns import SubgroupTurns
from shaderir.interpreter.variables import bound
from shaderir.ir.interface import binding_of
from shaderir.ir.nesting import depth_through_calls, headroom_for
from shaderir.ir.print_buffer import print_buffer_of
from shaderir.ir.usage import callees_first, defined_values

# Passes may rename and retype a buffer, but its group and binding stay. An immediate has neither.
# A sampler that is combined with a texture is at that one's place with the word "sampler" added.
Place: TypeAlias = tuple[int | str | None, ...]
Buffers: TypeAlias = Mapping[Place, NDArray[np.uint8]]

_BATCH_LANES = 4096  # Enough to make Python's share of the time small.
_BATCH_BYTES = 1 << 27
_OVERHEAD = 10  # Shared memory has its history, and an array or a struct is moved by 64-bit indices.
_SPARE_ROUNDS = 1000  # Loop iterations beyond those of the run in lockstep, before a loop counts as waiting.
_MOST_BYTES = 1 << 32  # For the variables and values of one workgroup.


class Executable:
    """Takes over a module that has one entry point and no overrides."""

    def __init__(
        self,
        module: ir.Module,
        workgroup_size: Triple,
        options: Options,
        counter: Callable[[ir.Instruction], Step] | None = None,
    ) -> None:
        transforms.run(module, [("lower-print", {"asserts": False})])  # We show more of a failed `assert`.
        self.prints = print_buffer_of(module)
        self._workgroup_size = workgroup_size
        self.batch = _workgroups_per_batch(module, math.prod(workgroup_size))
        (self._entry,) = module.entry_points
        if self._entry.subgroup_size is not None:
            options = options._replace(subgroup_size=checked_subgroup_size(self._entry.subgroup_size))
        called = {inst.builtin for inst in module.walk() if isinstance(inst, ir.Builtin)}
        options = options._replace(subgroup_barriers="__subgroupBarrier" in called)
        self.options = options
        self._atomics = [
            inst
            for inst in module.walk()
            if isinstance(inst, ir.Builtin) and inst.builtin.startswith("atomic")
        ]
        self.has_atomics = bool(self._atomics)
        self.waits_for_workgroups = may_wait_for_workgroups(self._entry)
        if self.waits_for_workgroups:
            self.batch = 1  # In lockstep, the one waited for would itself wait at the end of the loop.
        self._translator = t = Translator("nan" in options.checks, counter)
        if options.schedules:
            t.float_sums = float_sums(module)
        with headroom_for(module) as headroom:
            self._root = t.block(module.root)
            for function in callees_first([self._entry]):
                t.functions[function] = t.block(function.body)
        self._levels = headroom.levels + depth_through_calls(self._entry)
        self._returned, self._parameters = t.slot(self._entry), t.slots(self._entry.parameters)
        self._bound: dict[Place, list[ir.Var]] = {}
        for var in module.root:
            if isinstance(var, ir.Var) and var.type.space.is_bound:
                self._bound.setdefault(_place_of(var), []).append(var)

    @property
    def suits_large_grids(self) -> bool:
        """Whether they run quickly: in full batches, and with no lines to decode."""
        return not self.prints and 2 * self.batch * math.prod(self._workgroup_size) > _BATCH_LANES

    def add_print_buffer(self, buffers: dict[Place, NDArray[np.uint8]]) -> NDArray[np.uint8]:
        """Returns it; it is empty if the shader does not print."""
        data = np.zeros(self.prints.nbytes if self.prints else 0, np.uint8)
        if self.prints:
            buffers[self.prints.binding.group, self.prints.binding.binding] = data
        return data

    def run(self, grid: Triple, buffers: Buffers, tolerated: frozenset[Kind] = frozenset()) -> Run:
        """Changes the buffers in place."""
        contents = self._contents(grid, buffers)
        may_run_again = not tolerated and (self.options.checks or self.options.schedules)
        inputs = {var: data.copy() for var, data in contents.items() if may_run_again and _is_writable(var)}
        run = self._run_checked(grid, contents, inputs, tolerated)
        reorders = self.options.schedules > 0 and self._may_reorder_workgroups(run, contents, inputs)
        for number in range(self.options.schedules):
            self._compare(Schedule(number, reorders), grid, contents, inputs)
        for var, data in contents.items():
            if (given := buffers.get(_place_of(var), data)) is not data:
                given[:] = data[: len(given)]
        return run

    def run_some(self, grid: Triple, buffers: Buffers, workgroups: Sequence[int], observer: Observer) -> None:
        """Runs the workgroups with these indices once, and shows their accesses to the observer."""
        run = self._new_run(grid, self.options)
        run.observer = observer
        self._execute(run, self._contents(grid, buffers), _batches(workgroups, self.batch))

    def _contents(self, grid: Triple, buffers: Buffers) -> Contents:
        if (count := math.prod(grid)) > MOST_WORKGROUPS:
            raise ArgumentError(f"the interpreter runs at most {MOST_WORKGROUPS:,} workgroups, not {count:,}")
        contents = {}
        for place, (var, *_) in self._bound.items():
            if place not in buffers and "sampler" not in place:
                raise ArgumentError(f"nothing is bound to '{var.name}'")
            data = buffers[place] if place in buffers else sampler_bytes(sampler_state({}))
            # A pass may have rounded a buffer's size up.
            sizes = [
                size_for(each.type.store, 1) for each in self._bound[place] if each.type.space.host_shared
            ]
            missing = max(sizes, default=0) - len(data)
            contents[var] = np.pad(data, (0, missing)) if missing > 0 else data
        return contents

    def _new_run(self, grid: Triple, options: Options, tolerated: frozenset[Kind] = frozenset()) -> Run:
        return Run(grid, self._workgroup_size, options, self._translator.slot_of, tolerated)

    def _run_checked(
        self, grid: Triple, contents: Contents, inputs: Contents, tolerated: frozenset[Kind]
    ) -> Run:
        """In lockstep, as many times as it takes to judge the faulty reads: see `hindsight`."""
        hindsight = Hindsight()
        while True:
            run = self._new_run(grid, self.options, tolerated)
            run.hindsight = hindsight
            with suppress(CheckError, ReadMatters):  # The run has kept what it found.
                self._execute(run, contents, _batches(range(math.prod(grid)), self.batch))
            if (following := hindsight.for_next_run()) is None:
                run.raise_listed()
                return run
            hindsight = following
            for var, data in inputs.items():
                contents[var][:] = data

    def _may_reorder_workgroups(self, lockstep: Run, contents: Contents, inputs: Contents) -> bool:
        """Whether their order can matter, and none needs an earlier one to have run."""
        if not self.waits_for_workgroups:
            # Workgroups that share nothing, as the race check has shown, may as well run together.
            shares = any(_is_in_storage(atomic.operands[0]) for atomic in self._atomics)
            return shares or "race" not in self.options.checks
        # A loop on an atomic may wait for another workgroup, or only retry. In reverse, a wait never ends.
        budget = min(self.options.max_steps, lockstep.rounds + _SPARE_ROUNDS)
        options = self.options._replace(checks=frozenset(["steps"]), max_steps=budget)
        try:
            self._run_scheduled(Schedule(1, True), lockstep.grid, contents, inputs, options)
        except CheckError:
            return False
        return True

    def _compare(self, schedule: Schedule, grid: Triple, results: Contents, inputs: Contents) -> None:
        """Raises CheckError unless the schedule gives the results. What is printed may come in any order."""
        expected = {var: results[var] for var in inputs if var.name != BUFFER_NAME}
        options = self.options._replace(checks=self.options.checks & {"steps", "assert"})
        try:
            found, run = self._run_scheduled(schedule, grid, results, inputs, options)
        except CheckError as error:
            raise schedule.named_in(error) from None
        for difference in differences(expected, found, run.largest_float_sum):
            self._run_scheduled(schedule.again(), grid, results, inputs, options, difference)
            raise difference.error(schedule, [atomic for atomic in self._atomics if atomic.uses])

    def _run_scheduled(
        self,
        schedule: Schedule,
        grid: Triple,
        contents: Contents,
        inputs: Contents,
        options: Options,
        observer: Observer | None = None,
    ) -> tuple[Contents, Run]:
        fresh = {**contents, **{var: data.copy() for var, data in inputs.items()}}
        run = self._new_run(grid, options._replace(keep_going=False))
        run.observer = observer
        workgroups, size = np.arange(math.prod(grid)), self.batch
        if schedule.reorders_workgroups:
            workgroups, size = schedule.arrange(workgroups), min(size, len(workgroups) // WORKGROUP_TURNS + 1)
        self._execute(run, fresh, _batches(workgroups, size), schedule)
        return fresh, run

    def _execute(
        self, run: Run, contents: Contents, batches: Iterable[Lanes], schedule: Schedule | None = None
    ) -> None:
        initial = list(self._translator.initial)
        for var, data in contents.items():
            sharing = self._bound[_place_of(var)]
            is_buffer = var.type.space.host_shared
            values = bound(sharing, data, run) if is_buffer else [bound_handle(v, data, run) for v in sharing]
            for slot, value in zip(self._translator.slots(sharing), values, strict=True):
                initial[slot] = value
        with Headroom(self._levels):
            for workgroups in batches:
                if schedule:
                    self._take_turns(run, workgroups, initial, schedule)
                else:
                    self._run_batch(Machine(run, workgroups, list(initial)))

    def _take_turns(self, run: Run, workgroups: Lanes, initial: list[Any], schedule: Schedule) -> None:
        invocations, size = range(math.prod(self._workgroup_size)), run.options.subgroup_size
        parts = [invocations[start : start + size] for start in invocations[::size]]
        turns = SubgroupTurns(len(parts))

        def run_subgroup(index: int) -> None:
            self._run_batch(Machine(run, workgroups, list(initial), parts[index], turns))

        turns.run(run_subgroup, schedule.arrange)

    @np.errstate(all="ignore")
    def _run_batch(self, m: Machine) -> None:
        start_stamps(m)
        self._root(m)
        for slot, parameter in zip(self._parameters, self._entry.parameters, strict=True):
            m.values[slot] = _input(m, parameter.type, parameter.attributes)
        m.values[self._returned] = Join()
        self._translator.functions[self._entry](m)
        m.dispatch.rounds += m.all_rounds


def _batches(workgroups: Sequence[int] | Lanes, size: int) -> Iterator[Lanes]:
    return (np.array(workgroups[start : start + size], np.int64) for start in range(0, len(workgroups), size))


def _place_of(var: ir.Var) -> Place:
    is_combined = var.aliased and isinstance(var.type.store, Sampler)
    return (var.group, var.binding, "sampler") if is_combined else (var.group, var.binding)


def _is_writable(var: ir.Var) -> bool:
    return binding_of(var).writable


def _is_in_storage(pointer: ir.Value) -> bool:
    return isinstance(pointer.type, Pointer) and pointer.type.space is Space.STORAGE


def _input(m: Machine, type_: Type, attributes: tuple[ir.types.Attribute, ...]) -> Lanes:
    if isinstance(type_, Struct):
        return assemble(type_, [_input(m, member.type, member.attributes) for member in type_.members])
    return m.builtin_input(next(str(a.arguments[0]) for a in attributes if a.name == "builtin"))


def _workgroups_per_batch(module: ir.Module, width: int) -> int:
    if width > MOST_INVOCATIONS:
        raise ArgumentError(
            f"the interpreter's workgroups hold at most {MOST_INVOCATIONS:,} invocations, not {width:,}"
        )
    plain, costly = 1, 0
    for value in defined_values(module):
        if isinstance(value, ir.Var) and value.type.space is Space.WORKGROUP:
            costly += size_of(value.type.store)
        elif isinstance(value, ir.Var) and not value.type.space.is_bound:
            plain += width * size_of(value.type.store)
        elif isinstance(value.type, Array | Struct):
            costly += width * size_of(value.type)
        elif value.type is not ir.types.VOID and not is_handle(value.type):
            plain += width * (8 if isinstance(value.type, Pointer) else size_of(value.type))
    if (needed := plain + costly) > _MOST_BYTES:
        raise ArgumentError(
            f"a workgroup's values take {needed:,} bytes; the interpreter's limit is {_MOST_BYTES:,}"
        )
    return max(1, min(_BATCH_LANES // width, _BATCH_BYTES // (plain + costly * _OVERHEAD)))
