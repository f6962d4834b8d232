"""Matrices that are not in memory as such: a product finds or computes each element as it loads it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from shaderir.ops.dtypes import DType
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.params import Struct
from shaderir.ops.plan.tensor import Tensor


class LoaderCode(NamedTuple):
    """What a loader adds to one dispatch. matmul_common.wgsl says which functions its files define."""

    files: tuple[Path, ...]
    prelude: Mapping[str, Any]
    reads: Mapping[str, Tensor]  # Bound from binding 10 up.
    params: Struct  # The shader's `params.loader`.


class Loader:
    """A row-major matrix with no memory of its own. A product may have one, as either factor.

    Views of it are tensors like any other, so a product is cut, split and transposed as usual.
    """

    computes = False  # Whether a load takes arithmetic, which four neighbours in a row then share.

    def __init__(self, dtype: DType, rows: int, columns: int, in_quads: bool, least_pitch: int = 1) -> None:
        self.dtype, self.shape = dtype, (rows, columns)
        self.in_quads = in_quads  # Whether one load can give four aligned neighbours in a row.
        # Rows lie 2**shift elements apart, so that a shift and a mask take an index apart.
        self.shift = (max(columns, least_pitch, 4) - 1).bit_length()

    @property
    def matrix(self) -> Tensor:
        return Tensor(-1, self.shape, (1 << self.shift, 1), 0, self.dtype, loader=self)

    def code(self, p: PlanBuilder, rows: range, width: int) -> LoaderCode:
        """For a dispatch that reads only these rows, `width` elements at a time.

        Its indices count from the start of the first row.
        """
        raise NotImplementedError

    def located(self, view: Tensor) -> tuple[range, int]:
        """The rows that a view of the matrix touches, and its offset from the start of the first."""
        first, offset = divmod(view.offset, 1 << self.shift)
        last = (view.offset + max(view.extent, 1) - 1) >> self.shift
        return range(first, last + 1), offset
