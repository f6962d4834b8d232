"""Subgroup and quad operations. A subgroup is a run of consecutive local invocation indices."""

from collections.abc import Callable, Sequence

import numpy as np

from shaderir import ir
from shaderir.interpreter import doubts
from shaderir.interpreter.lanes import Lanes, at, doubted, marks_of, plain
from shaderir.interpreter.machine import Machine
from shaderir.interpreter.translation import Step, Translator, translates

# The operation, and what stands in for an inactive lane. None: the value of the first active lane.
_REDUCTIONS: dict[str, tuple[np.ufunc, int | None]] = {
    "Add": (np.add, 0),
    "Mul": (np.multiply, 1),
    "Xor": (np.bitwise_xor, 0),
    "And": (np.bitwise_and, None),
    "Or": (np.bitwise_or, None),
    "All": (np.logical_and, None),
    "Any": (np.logical_or, None),
    "Max": (np.fmax, None),
    "Min": (np.fmin, None),
}
_SCANS = [f"subgroup{kind}clusive{name}" for kind in ("In", "Ex") for name in ("Add", "Mul")]

# The lane that a lane reads from, given the second operand.
_SOURCES: dict[str, Callable[..., Lanes]] = {
    "subgroupBroadcast": lambda lane, source: source + 0 * lane,
    "subgroupShuffle": lambda lane, source: source + 0 * lane,
    "subgroupShuffleUp": np.subtract,
    "subgroupShuffleDown": np.add,
    "subgroupShuffleXor": np.bitwise_xor,
    "quadBroadcast": lambda lane, source: lane & ~3 | source,
    "quadSwapX": lambda lane: lane ^ 1,
    "quadSwapY": lambda lane: lane ^ 2,
    "quadSwapDiagonal": lambda lane: lane ^ 3,
}


def by_subgroup(m: Machine, value: Lanes, absent: int = 0) -> Lanes:
    """With the axes (subgroup, lane, ...), and `absent` in lanes that are inactive or do not exist."""
    table = np.full((m.subgroup_count, m.subgroup_size, *value.shape[1:]), absent, value.dtype)
    table[m.active(m.subgroup_index), m.active(m.subgroup_lane)] = m.active(value)
    return table


def first_active(m: Machine) -> Lanes:
    """For each lane, the machine's index of the first active lane of its subgroup."""
    return m.lanes - m.subgroup_lane + by_subgroup(m, m.mask).argmax(axis=1)[m.subgroup_index]


def pick(value: Lanes, lanes: Lanes) -> Lanes:
    return value if len(value) == 1 else value[lanes]


@translates(*[f"subgroup{name}" for name in _REDUCTIONS], *_SCANS)
def _reduce(t: Translator, inst: ir.Builtin) -> Step:
    kind, _, name = inst.builtin.removeprefix("subgroup").rpartition("clusive")
    operation, identity = _REDUCTIONS[name]

    return t.computing(inst, lambda m, value: _accumulate(m, value, kind, operation, identity), _spread(kind))


def _accumulate(m: Machine, value: Lanes, kind: str, operation: np.ufunc, identity: int | None) -> Lanes:
    """`kind` is "In" or "Ex" for an inclusive or exclusive scan, and empty for a reduction."""
    table = by_subgroup(m, value, identity or 0)
    if identity is None:
        present = by_subgroup(m, m.mask)
        firsts = table[np.arange(len(table)), present.argmax(axis=1)]
        table[~present] = firsts[np.nonzero(~present)[0]]
    sums = operation.accumulate(table, axis=1, dtype=table.dtype)
    if kind == "Ex":
        sums = np.roll(sums, 1, axis=1)
        sums[:, 0] = identity
    return sums[m.subgroup_index, m.subgroup_lane if kind else -1]


def _spread(kind: str) -> doubts.Flow:
    """A lane's marks reach the lanes whose results depend on its value."""

    def flow(m: Machine, _: ir.Instruction, compute: doubts.Compute, operands: Sequence[Lanes]) -> Lanes:
        marks = _accumulate(m, marks_of(operands[0]), kind, np.maximum, 0)
        return doubted(compute(m, plain(operands[0])), marks)

    return flow


@translates("subgroupBallot")
def _ballot(t: Translator, inst: ir.Builtin) -> Step:
    def run(m: Machine, vote: Lanes) -> Lanes:
        votes = np.pad(by_subgroup(m, vote), ((0, 0), (0, 128 - m.subgroup_size)))
        return np.packbits(votes, axis=1, bitorder="little").view("<u4")[m.subgroup_index]

    return t.computing(inst, run, _spread(""))


@translates("subgroupElect")
def _elect(t: Translator, inst: ir.Builtin) -> Step:
    return t.computing(inst, lambda m: first_active(m) == m.lanes)


@translates("subgroupBroadcastFirst")
def _broadcast_first(t: Translator, inst: ir.Builtin) -> Step:
    return t.computing(inst, lambda m, value: pick(value, first_active(m)), doubts.moved)


@translates(*_SOURCES)
def _shuffle(t: Translator, inst: ir.Builtin) -> Step:
    source_of, operand = _SOURCES[inst.builtin], inst.operands[0]
    variable = operand.name or (
        ir.instructions.root_of(operand.pointer).name if isinstance(operand, ir.Load) else None
    )
    # Scans and reductions shift past the subgroup's ends as a matter of course, and ignore what they get.
    may_leave = inst.builtin.endswith(("Up", "Down"))

    def run(m: Machine, value: Lanes, *selector: Lanes) -> Lanes:
        source = source_of(m.subgroup_lane, *selector)
        distance = source - m.subgroup_lane
        within = (source >= 0) & (source < m.subgroup_size)
        exists = within & (m.local_index + distance < m.width)
        lanes = np.where(exists, m.lanes + distance, m.lanes)
        inactive = ~m.mask[lanes] | (~exists & within if may_leave else ~exists)
        if "lane" in m.checks and (lane := m.first(inactive)) is not None:
            cause = "the workgroup does not fill the subgroup" if within[lane] else "there is no such lane"
            state = "is inactive" if exists[lane] else f"is inactive, as {cause}"
            what = f" '{variable}'" if variable else ""
            message = f"{inst.builtin} reads{what} from lane {at(source, lane)}, which {state}"
            m.fail("lane", inst, lane, message, variable)
        return pick(value, np.where(m.mask[lanes], lanes, m.lanes))

    def flow(m: Machine, _: ir.Instruction, compute: doubts.Compute, operands: Sequence[Lanes]) -> Lanes:
        selector = [doubts.used(m, operand, inst, "a lane's number") for operand in operands[1:]]
        return doubted(compute(m, plain(operands[0]), *selector), run(m, marks_of(operands[0]), *selector))

    return t.computing(inst, run, flow)
