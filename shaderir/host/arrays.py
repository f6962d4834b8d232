"""What a device's arrays and batches have in common with the interpreter's."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from shaderir.core.errors import ArgumentError
from shaderir.host.values import from_dlpack, is_foreign_tensor


class Timing(NamedTuple):
    name: str  # The entry point's, unless the kernel was given another with `Kernel.named`.
    seconds: float


def device_dtype(given: DTypeLike) -> np.dtype[Any]:
    try:
        dtype = np.dtype(given)
    except (TypeError, ValueError):
        raise ArgumentError(f"{given!r} is not a dtype") from None
    if dtype.hasobject or not dtype.itemsize or dtype.base.kind not in "biufcV":
        raise ArgumentError(f"a device array holds numbers or structs of them, not {dtype}")
    # `isnative` overlooks the byte order of a field that is itself an array.
    return dtype if dtype.isnative and dtype.kind != "V" else dtype.newbyteorder("=")


def host_array(data: Any, dtype: DTypeLike | None) -> NDArray[Any]:
    if is_foreign_tensor(data):
        data = from_dlpack(data, "a DLPack array")
    try:
        return np.asarray(data, dtype)
    except (OverflowError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"cannot make an array of this {type(data).__name__}: {error}") from None


def check_same_dtype(given: np.dtype[Any], stored: np.dtype[Any], fix: str) -> None:
    """A write converts nothing but the byte order. `fix` names the way to convert."""
    if given != stored and device_dtype(given) != stored:
        raise ArgumentError(f"cannot write {given} into an array of {stored}; use {fix}")
