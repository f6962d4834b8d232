"""Host memory that stands beside a device array, so that a batch can hold the copies between the two."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderir.device.array import DeviceArray


class Mirror:
    """`values` is the host's side of a contiguous array. Where the host sees the array, nothing is copied."""

    def __init__(self, array: DeviceArray) -> None:
        self._array, self._context = array, array.device._context
        self._staged: DeviceArray | None = None
        self.values: NDArray[Any]
        if array.device.host_visible or not array.nbytes:
            self.values = array.numpy(copy=False)
        else:
            memory = self._context.host_pool.allocate(array.nbytes, for_host=True)
            self._staged = array.device._wrap(memory, array.shape, array.dtype)
            self.values = np.ndarray(array.shape, array.dtype, memory.slot.host(0, array.nbytes))

    def record_upload(self) -> None:
        if self._staged is not None:
            self._array.write(self._staged)

    def record_download(self) -> None:
        if self._staged is not None:
            self._staged.write(self._array)

    def after_writing(self) -> None:
        if self._staged is not None:
            self._context.flush(self._staged._memory)

    def before_reading(self) -> None:
        if self._staged is not None:
            self._context.invalidate(self._staged._memory)
