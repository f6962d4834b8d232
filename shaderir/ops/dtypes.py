"""The dtypes that operators work on, and how each is stored and computed with in WGSL."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]

BOOL = np.dtype(np.bool_)
F16, F32 = np.dtype(np.float16), np.dtype(np.float32)
I8, I16, I32, I64 = (np.dtype(f"int{bits}") for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64))

FLOATS: tuple[DType, ...] = (F32, F16)
NUMBERS: tuple[DType, ...] = (*FLOATS, I32, U32)  # What matrix products take.
ARITHMETIC: tuple[DType, ...] = (*NUMBERS, I8, U8, I16, U16, I64, U64)
SIGNED: tuple[DType, ...] = tuple(dtype for dtype in ARITHMETIC if dtype.kind != "u")
STORABLE: tuple[DType, ...] = (*ARITHMETIC, BOOL)  # What a tensor may hold.
# A bool that takes a whole word. It is found only inside plans, for devices that cannot address bytes.
WORD_BOOL: DType = np.dtype([("flag", U32)])

_EXTENSIONS = {F16: "f16"} | dict.fromkeys((I8, U8, I16, U16), "shaderir_narrow_integers")


class WgslType(NamedTuple):
    """A scalar type, or with a `width` above 1 a vector of it. `str` gives its spelling."""

    dtype: DType
    width: int = 1

    def __str__(self) -> str:
        scalar = "bool" if self.dtype == BOOL else f"{self.dtype.kind}{8 * self.dtype.itemsize}"
        return scalar if self.width == 1 else f"vec{self.width}<{scalar}>"

    @property
    def enables(self) -> tuple[str, ...]:
        """The extensions that a shader must enable to use the type."""
        return (_EXTENSIONS[self.dtype],) if self.dtype in _EXTENSIONS else ()


def in_memory(dtype: DType, width: int = 1) -> WgslType:
    """The type of a buffer's items. WGSL cannot store a bool, so it is a byte, as in NumPy."""
    return WgslType({BOOL: U8, WORD_BOOL: U32}.get(dtype, dtype), width)


def computed_as(dtype: DType) -> DType:
    """The dtype in which arithmetic on `dtype` is done. float16 is rounded only when it is stored."""
    return {F16: F32, WORD_BOOL: BOOL}.get(dtype, dtype)


def folded_as(dtype: DType) -> DType:
    """The dtype in which many values of `dtype` are combined. Subgroups and atomics want at least 32 bits."""
    return in_memory(dtype).dtype if dtype.itemsize >= 4 else {"f": F32, "i": I32}.get(dtype.kind, U32)
