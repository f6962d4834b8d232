"""An entry point, translated and ready to run on buffers of bytes."""

import math
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from shaderir import ir, transforms
from shaderir.core.errors import ArgumentError
from shaderir.core.headroom import Headroom
from shaderir.core.layout import size_of
from shaderir.core.types import Array, Pointer, Space, Struct, Type
from shaderir.host.placement import size_for
from shaderir.interpreter import arithmetic, subgroup_matrices  # noqa: F401 (they register their rules)
from shaderir.interpreter.control import Join
from shaderir.interpreter.faults import Kind, Triple
from shaderir.interpreter.machine import Lanes, Machine, Options, Run, checked_subgroup_size
from shaderir.interpreter.memory import assemble
from shaderir.interpreter.progress import may_wait_for_workgroups
from shaderir.interpreter.races import MOST_INVOCATIONS, MOST_WORKGROUPS, start_stamps
from shaderir.interpreter.translation import Translator
from shaderir.interpreter.variables import bound
from shaderir.ir.nesting import depth_through_calls, headroom_for
from shaderir.ir.print_buffer import print_buffer_of
from shaderir.ir.usage import callees_first, defined_values

# Passes may rename and retype a buffer, but its group and binding stay. An immediate has neither.
Place: TypeAlias = tuple[int | None, int | None]
Buffers: TypeAlias = Mapping[Place, NDArray[np.uint8]]

_BATCH_LANES = 4096  # Enough to make Python's share of the time small.
_BATCH_BYTES = 1 << 27
_OVERHEAD = 10  # Shared memory has its history, and an array or a struct is moved by 64-bit indices.
_MOST_BYTES = 1 << 32  # For the variables and values of one workgroup.


class Executable:
    """Takes over a module that has one entry point and no overrides."""

    def __init__(self, module: ir.Module, workgroup_size: Triple, options: Options) -> None:
        transforms.run(module, ["lower-print"])
        self.prints = print_buffer_of(module)
        self._workgroup_size = workgroup_size
        self.batch = _workgroups_per_batch(module, math.prod(workgroup_size))
        (self._entry,) = module.entry_points
        if self._entry.subgroup_size is not None:
            options = options._replace(subgroup_size=checked_subgroup_size(self._entry.subgroup_size))
        self.options = options
        self.has_atomics = any(
            isinstance(inst, ir.Builtin) and inst.builtin.startswith("atomic") for inst in module.walk()
        )
        if may_wait_for_workgroups(self._entry):
            self.batch = 1  # In lockstep, the one waited for would itself wait at the end of the loop.
        self._translator = t = Translator("nan" in options.checks)
        with headroom_for(module) as headroom:
            self._root = t.block(module.root)
            for function in callees_first([self._entry]):
                t.functions[function] = t.block(function.body)
        self._levels = headroom.levels + depth_through_calls(self._entry)
        self._returned, self._parameters = t.slot(self._entry), t.slots(self._entry.parameters)
        self._buffers = [var for var in module.root if isinstance(var, ir.Var) and var.type.space.host_shared]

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
        with Headroom(self._levels):
            return self._run(grid, buffers, tolerated)

    def _run(self, grid: Triple, buffers: Buffers, tolerated: frozenset[Kind]) -> Run:
        count = math.prod(grid)
        if count > MOST_WORKGROUPS:
            raise ArgumentError(f"the interpreter runs at most {MOST_WORKGROUPS:,} workgroups, not {count:,}")
        dispatch = Run(grid, self._workgroup_size, self.options, tolerated)
        initial = list(self._translator.initial)
        widened = []
        for var in self._buffers:
            if (var.group, var.binding) not in buffers:
                raise ArgumentError(f"nothing is bound to '{var.name}'")
            data = given = buffers[var.group, var.binding]
            if (missing := size_for(var.type.store, 1) - len(data)) > 0:  # A pass has rounded its size up.
                data = np.pad(data, (0, missing))
                widened.append((given, data))
            initial[self._translator.slot(var)] = bound(var, data, "race" in dispatch.checks)
        with np.errstate(all="ignore"):
            for start in range(0, count, self.batch):
                self._run_batch(
                    Machine(dispatch, range(start, min(start + self.batch, count)), list(initial))
                )
        for given, data in widened:
            given[:] = data[: len(given)]
        return dispatch

    def _run_batch(self, m: Machine) -> None:
        start_stamps(m)
        self._root(m)
        for slot, parameter in zip(self._parameters, self._entry.parameters, strict=True):
            m.values[slot] = _input(m, parameter.type, parameter.attributes)
        m.values[self._returned] = Join()
        self._translator.functions[self._entry](m)
        m.dispatch.rounds += m.all_rounds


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
        elif isinstance(value, ir.Var) and not value.type.space.host_shared:
            plain += width * size_of(value.type.store)
        elif isinstance(value.type, Array | Struct):
            costly += width * size_of(value.type)
        elif value.type is not ir.types.VOID:
            plain += width * (8 if isinstance(value.type, Pointer) else size_of(value.type))
    if (needed := plain + costly) > _MOST_BYTES:
        raise ArgumentError(
            f"a workgroup's values take {needed:,} bytes; the interpreter's limit is {_MOST_BYTES:,}"
        )
    return max(1, min(_BATCH_LANES // width, _BATCH_BYTES // (plain + costly * _OVERHEAD)))
