"""Converts between NumPy's bools of one byte and bools of one word, for devices that cannot address bytes."""

from __future__ import annotations

import numpy as np

from shaderir.ops.dtypes import BOOL, U8, U32, WORD_BOOL
from shaderir.ops.expression import Function, Load
from shaderir.ops.kernels.copy import plan_copy
from shaderir.ops.kernels.fused import write_expression
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor, ceil_div

_PER_WORD = 4
_BYTE_MASKS = np.array([0xFF << (8 * byte) for byte in range(_PER_WORD)], U32)
_JOINED = Function("{T}({0}) + {T}({1}) * 0x100 + {T}({2}) * 0x10000 + {T}({3}) * 0x1000000")


def as_words(p: PlanBuilder, flags: Tensor) -> Tensor:
    """All the bytes that the tensor spans are converted, so that the result can have the same strides."""
    first, skipped = divmod(flags.offset, _PER_WORD)
    count = ceil_div(skipped + flags.extent, _PER_WORD)
    packed = flags._replace(shape=(count, 1), strides=(1, 0), offset=first, dtype=U32)
    words = p.temporary((count, _PER_WORD), WORD_BOOL)
    masked = Function("{0} & {1}")(Load(packed), Load(p.table(_BYTE_MASKS)))
    write_expression(p, masked.converted(BOOL), words)
    return words._replace(shape=flags.shape, strides=flags.strides, offset=skipped)


def as_bytes(p: PlanBuilder, flags: Tensor) -> Tensor:
    """A contiguous tensor of bytes. Its last word is written whole."""
    out, count = p.temporary(flags.shape, U8)._replace(dtype=BOOL), ceil_div(flags.size, _PER_WORD)
    words = p.temporary((count * _PER_WORD,), WORD_BOOL)
    plan_copy(p, flags, words.viewed(out.shape, out.strides))
    columns = [Load(words._replace(shape=(count,), strides=(_PER_WORD,), offset=i)) for i in range(_PER_WORD)]
    write_expression(p, _JOINED(*columns, dtype=U32), out._replace(shape=(count,), strides=(1,), dtype=U32))
    return out
