"""The matrix whose rows are an image's patches. It is never in memory: patches.wgsl finds each element."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from pathlib import Path

from shaderir.host.strides import Shape, c_strides, merged_axes
from shaderir.ops.dtypes import in_memory
from shaderir.ops.expression import Parameter
from shaderir.ops.kernels.copy import plan_copy
from shaderir.ops.kernels.fused import write_expression
from shaderir.ops.library.convolution.geometry import Slide, overlap
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.loader import Loader, LoaderCode
from shaderir.ops.plan.params import Struct
from shaderir.ops.plan.tensor import Tensor, ceil_div

_LOADER = Path(__file__).with_name("patches.wgsl")


def padded_image(p: PlanBuilder, x: Tensor, reaches: Sequence[range]) -> Tensor:
    """A contiguous copy of `x`, which is (image, group, *lengths, channel), over these coordinates.

    With the zeros in memory, a product's inner loop needs no masks. With the channels last, it reads
    a patch in long runs.
    """
    padded = inside = p.temporary((*x.shape[:2], *map(len, reaches), x.shape[-1]), x.dtype)
    for axis, reach in enumerate(reaches, 2):
        kept = overlap(reach, x.shape[axis])
        x = x.sliced(axis, kept.start, kept.stop)
        inside = inside.sliced(axis, kept.start - reach.start, kept.stop - reach.start)
    if x.size < padded.size:
        write_expression(p, Parameter(0, x.dtype), padded)
    if x.size:
        plan_copy(p, x, inside)
    return padded


class Patches(Loader):
    """A row for each (image, group, *places), and a column for each (*taps, channel).

    `image` is what `padded_image` made of `reaches`.
    """

    def __init__(self, image: Tensor, reaches: Sequence[range], slides: Sequence[Slide]) -> None:
        *strides, _ = image.strides[2:]
        paths = list(zip(slides, strides, reaches, strict=True))
        self._image = image
        self._places = (*image.shape[:2], *(slide.places for slide in slides))
        self._place_strides = (*image.strides[:2], *(slide.stride * n for slide, n, _ in paths))
        self._taps = (*(slide.taps for slide in slides), image.shape[-1])
        self._tap_strides = (*(slide.dilation * n for slide, n, _ in paths), 1)
        # The indices of the first patch's first tap, and of the lowest and the highest of its elements.
        self._origin = sum((-slide.before - reach.start) * n for slide, n, reach in paths)
        ends = [(taps - 1) * n for taps, n in zip(self._taps, self._tap_strides, strict=True)]
        self._lowest = self._origin + sum(min(end, 0) for end in ends)
        self._highest = self._origin + sum(max(end, 0) for end in ends)

        rows = prod(self._places)
        # A product is cut until its factors fit a binding. At this pitch the image under them does too.
        pitch = 2 * ceil_div(image.size, rows)
        super().__init__(image.dtype, rows, prod(self._taps), image.shape[-1] % 4 == 0, pitch)

    @property
    def by_place(self) -> Tensor:
        """The matrix as (image, group, *places, k)."""
        strides = c_strides(self._places, 1 << self.shift)
        return self.matrix.viewed((*self._places, self.shape[1]), (*strides, 1))

    def code(self, p: PlanBuilder, rows: range, width: int) -> LoaderCode:
        start, stop = self._index(rows[0]) + self._lowest, self._index(rows[-1]) + self._highest + 1
        bound = self._image.viewed([self._image.size], [1]).sliced(0, start, stop)
        place_axes, places, place_strides = _digits(self._places, self._place_strides)
        tap_axes, taps, tap_strides = _digits(self._taps, self._tap_strides)
        params = Struct(
            "Patches",
            places=places,
            place_strides=place_strides,
            taps=taps,
            tap_strides=tap_strides,
            first_row=rows.start,
            shift=self.shift,
            offset=p.offset(bound) - start + self._origin,
        )
        types = {"Pixel": in_memory(self.dtype), "Pixels": in_memory(self.dtype, width)}
        prelude = {"PLACE_AXES": place_axes, "TAP_AXES": tap_axes, **types}
        return LoaderCode((_LOADER,), prelude, {"image": bound}, params)

    def _index(self, row: int) -> int:
        """How far the row's patch lies from the first."""
        index = 0
        for length, stride in zip(self._places[::-1], self._place_strides[::-1], strict=True):
            row, digit = divmod(row, length)
            index += digit * stride
        return index


def _digits(shape: Shape, strides: Shape) -> tuple[int, Shape, Shape]:
    """The fewest axes that walk the same way: their number, and four lengths and strides, fastest first."""
    lengths, (steps,) = merged_axes(shape, [strides])
    return max(len(lengths), 1), (*lengths[::-1], 1, 1, 1, 1)[:4], (*steps[::-1], 0, 0, 0, 0)[:4]
