"""Turns an index that a kernel found out of range, or a value that it could not narrow, into an error.

A kernel's report is four words: 1, the low and the high half of the index, and the length of its axis.
For a value that does not fit in 32 bits, the first word is 2.
"""

from __future__ import annotations

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.device import Device, DeviceArray
from shaderir.host.strides import DeviceIndexError
from shaderir.ops.definition import shown
from shaderir.ops.plan.memory import Role
from shaderir.ops.plan.plan import Plan
from shaderir.ops.run.binding import Memory

_TOO_LARGE = 2
_REPORT_BYTES = 16
_SPACING = 256  # Vulkan lets no device ask for a larger alignment of bindings.


class Faults:
    """The reports of one plan."""

    def __init__(self, plan: Plan) -> None:
        reports = {i for i, buffer in enumerate(plan.buffers) if buffer.role is Role.FAULT}
        dispatches = plan.dispatches if reports else ()
        # In the order of the dispatches, each with the names of the graph's nodes that it belongs to.
        self.buffers = {w.buffer: d.nodes for d in dispatches for w in d.windows if w.buffer in reports}

    def watch(self, device: Device) -> Memory:
        """Gives the open batch blank reports, and makes each of its runs wait and raise the first one."""
        if not self.buffers:
            return {}
        reports = device.zeros((len(self.buffers), _SPACING), np.uint8)
        device._after_run(lambda: self._raise_first(reports))
        return {buffer: reports[row, :_REPORT_BYTES] for row, buffer in enumerate(self.buffers)}

    def _raise_first(self, reports: DeviceArray) -> None:
        found = reports.numpy(copy=False)
        if not np.count_nonzero(found):
            return
        for report, nodes in zip(found.view(np.uint32), self.buffers.values(), strict=True):
            place = f"node {shown(nodes[0])}: " if nodes else ""
            if report[0] == _TOO_LARGE:
                device = reports.device.info.name
                raise ArgumentError(f"{place}a value does not fit in 32 bits, which is all that {device} has")
            if report[0]:
                index, length = report[1:3].view(np.int64)[0], report[3]
                raise DeviceIndexError(f"{place}index {index} is out of range for an axis of {length}")
