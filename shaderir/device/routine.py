"""Work that is done again and again on different arrays, and recorded once for each place they lie in."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from shaderir.core.bounded_cache import BoundedCache

if TYPE_CHECKING:
    from shaderir.device.array import DeviceArray
    from shaderir.device.batch import Batch
    from shaderir.device.device import Device
    from shaderir.vk_runtime.regions import Region

_KEPT_BATCHES = 16


class Routine:
    """The pool hands out the memory that was freed last, so in a loop fresh arrays soon repeat their places.

    Unlike a batch, a routine does not keep its arrays alive, as their memory could then not be used again.
    """

    def __init__(self, device: Device) -> None:
        self._device = device
        self._batches: BoundedCache[tuple[Region, ...], Batch] = BoundedCache(_KEPT_BATCHES)
        self._lock = threading.Lock()

    def run(self, arrays: Sequence[DeviceArray], work: Callable[[], None]) -> None:
        """Submits `work` without waiting. What it does may depend only on the places of `arrays`."""
        if self._device.recording:
            work()
            return
        places = tuple(array._region for array in arrays)
        with self._lock:
            batch = self._batches.get(places) or self._batches.put(places, self._record(arrays, work))
            for slot, _, _ in places:  # The pool clears this mark each time that a slot returns to it.
                slot.replayed = True
            batch.run()

    def _record(self, arrays: Sequence[DeviceArray], work: Callable[[], None]) -> Batch:
        with self._device.batch(run=False) as batch:
            work()
        given = {array._memory for array in arrays}
        batch._used = [memory for memory in batch._used if memory not in given]
        return batch
