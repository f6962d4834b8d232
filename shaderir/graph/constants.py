"""Fills a plan's constant buffers: uploads weights, and runs the work on constants alone, such as packing.

The plans of one graph for different lengths share what they can. To find it, each constant buffer has a
fingerprint, which is equal in two plans only where the contents are.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from hashlib import sha256

from shaderir.device import Device, DeviceArray
from shaderir.graph.inference import Analysis
from shaderir.graph.nodes import Port
from shaderir.graph.weight_files import uploaded
from shaderir.ops.arguments import NumPyArray
from shaderir.ops.narrowing import check_fits
from shaderir.ops.plan.kernel_source import KernelSource
from shaderir.ops.plan.memory import share_memory
from shaderir.ops.plan.plan import Dispatch, Plan
from shaderir.ops.run.binding import Memory, allocate, allocate_briefly, placed, tables_of
from shaderir.ops.run.executable import kernels_for, run_dispatch

_WAIT_FROM = 2**19  # Bytes that the setup has done with. Waiting frees them before the other weights arrive.


class Constants:
    """`memory` is what the plan's dispatches read. `shared` is what later plans may take, by fingerprint.

    `sources` names the value behind each given buffer, and `ready` is the other plans' `shared`.
    A weight that only the setup reads is not kept: a later plan that packs it otherwise uploads it again.
    """

    def __init__(
        self,
        plan: Plan,
        device: Device,
        sources: Mapping[int, Port],
        analysis: Analysis,
        ready: Mapping[Hashable, DeviceArray],
    ) -> None:
        given = {buffer: analysis.values[port.name][port.index] for buffer, port in sources.items()}
        tables = {buffer: table for buffer, table in tables_of(plan).items() if buffer in plan.constants}
        weights = {buffer: port.name for buffer, port in sources.items() if port.name not in analysis.checked}
        fingerprints = _fingerprints(plan, given | tables, weights)
        found = {buffer: ready[mark] for buffer, mark in fingerprints.items() if mark in ready}
        wanted = {window.buffer for d in plan.dispatches for window in d.windows} & plan.constants
        setup, missing = _setup_for(plan, wanted, set(found))

        memory = {buffer: array for buffer, array in found.items() if buffer not in missing}
        # What only the setup needs, such as weights before they are packed, takes turns in a few blocks.
        # A batch's work is yet to run, so there no block may be written a second time.
        passing = set() if device.recording else missing - wanted - set(tables)
        scratch: Memory = {}

        def provide(buffer: int) -> DeviceArray:
            if buffer in given and buffer not in memory:
                check_fits(given[buffer], repr(sources[buffer].name), device.info)
                memory[buffer] = uploaded(given[buffer], device, scratch.get(buffer))
            elif buffer in tables and buffer not in memory:
                memory[buffer] = device.array(tables[buffer])
            elif buffer not in memory:
                size = plan.buffers[buffer].nbytes
                memory[buffer] = scratch[buffer] if buffer in scratch else allocate(device, size)
            return memory[buffer]

        kernels = kernels_for(setup, device)
        for stage in _stages(plan, setup, passing):
            sharing = share_memory(plan.buffers, [setup[step].windows for step in stage], passing)
            sizes = sharing.block_sizes
            scratch |= placed(sharing, {block: allocate_briefly(device, n) for block, n in sizes.items()})
            for step in stage:
                windows = setup[step].windows
                run_dispatch(kernels[step], setup[step], {w.buffer: provide(w.buffer) for w in windows})
            for buffer in sharing.places:
                del memory[buffer], scratch[buffer]
            if sum(sizes.values()) >= _WAIT_FROM:
                device.wait()
        memory |= found  # A buffer that was written again only as a by-product need not be kept twice.
        self.memory: Memory = {buffer: provide(buffer) for buffer in wanted}
        self.shared = {fingerprints[buffer]: memory[buffer] for buffer in wanted}


def _setup_for(plan: Plan, wanted: set[int], ready: set[int]) -> tuple[list[Dispatch], set[int]]:
    """The part of the setup that makes the wanted buffers which are not ready, and the buffers it needs."""
    missing, dispatches = wanted - ready, []
    for dispatch in reversed(plan.setup):
        if any(window.written and window.buffer in missing for window in dispatch.windows):
            dispatches.append(dispatch)
            missing.update(w.buffer for w in dispatch.windows if w.written or w.buffer not in ready)
    return dispatches[::-1], missing


def _stages(plan: Plan, setup: Sequence[Dispatch], passing: set[int]) -> list[list[int]]:
    """The steps of the setup, in groups whose passing buffers are within a factor of 4, the largest first.

    So little scratch memory is held by the time that most of the weights are there.
    """
    tying = passing | {w.buffer for dispatch in setup for w in dispatch.windows if w.written}
    last_use = {w.buffer: step for step, d in enumerate(setup) for w in d.windows if w.buffer in tying}
    stages: defaultdict[int, list[int]] = defaultdict(list)
    start = end = largest = 0
    for step, dispatch in enumerate(setup):
        for window in dispatch.windows:
            end = max(end, last_use.get(window.buffer, step))
            if window.buffer in passing:
                largest = max(largest, plan.buffers[window.buffer].nbytes)
        if end <= step:  # No later step shares a buffer with these, so they can move as one.
            stages[max(largest, _WAIT_FROM).bit_length() // 2] += range(start, step + 1)
            start, largest = step + 1, 0
    return [stages[size] for size in sorted(stages, reverse=True)]


def _fingerprints(
    plan: Plan, given: Mapping[int, NumPyArray], weights: Mapping[int, str]
) -> dict[int, Hashable]:
    """A weight is known by its name, a host value by its bytes, and any other buffer by how it is made."""
    fingerprints: dict[int, Hashable] = {buffer: plan.buffers[buffer].nbytes for buffer in plan.constants}
    for buffer, array in given.items():
        fingerprints[buffer] = weights.get(buffer) or sha256(array.tobytes()).digest()
    for dispatch in plan.setup:
        windows = [(w.name, fingerprints[w.buffer], w.start, w.stop) for w in dispatch.windows]
        work = _digest(dispatch.kernel), dispatch.workgroups, dispatch.params, windows
        digest = sha256(repr(work).encode()).digest()
        fingerprints |= {w.buffer: (digest, w.name) for w in dispatch.windows if w.written}
    return fingerprints


@lru_cache(maxsize=1024)
def _digest(kernel: KernelSource) -> bytes:
    return sha256(repr(kernel).encode()).digest()
