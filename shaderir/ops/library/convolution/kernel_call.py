"""Plans a convolution as a matrix product of patches and weights, or as a depthwise window."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product as combinations
from math import gcd, prod
from typing import NamedTuple

from shaderir.ops.dtypes import computed_as
from shaderir.ops.expression import Expression, KernelResult
from shaderir.ops.kernels.copy import contiguous_copy, reshaped
from shaderir.ops.library.convolution.geometry import Slide
from shaderir.ops.library.convolution.patches import Patches, padded_image
from shaderir.ops.library.convolution.window import MOST_TAPS, Mode, Windows
from shaderir.ops.library.matmul.cutting import plan_product
from shaderir.ops.library.matmul.product import product_of
from shaderir.ops.library.matmul.selection import choose
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor, merge_axes
from shaderir.ops.views import split_axis, with_views


class Phase(NamedTuple):
    """A plain convolution that makes some of the result: all of it, unless the whole is transposed."""

    weight: Tensor  # (group, output channel, input channel, *taps)
    slides: Sequence[Slide]
    results: Sequence[range]  # Along each axis, where its places lie in the result.


def transposed_phases(weight: Tensor, slides: Sequence[Slide]) -> Iterator[Phase]:
    """Results that lie a stride apart are reached by the same taps, so no work is spent on the others."""
    for parts in combinations(*map(_phases_along, slides)):
        taps, paths, results = zip(*parts, strict=True)
        yield Phase(_picked(weight, taps), paths, results)


def _phases_along(slide: Slide) -> Iterator[tuple[range, Slide, range]]:
    """The taps, the path and the results of each phase."""
    common = gcd(slide.stride, slide.dilation)
    period = slide.stride // common
    first_taps = {tap * slide.dilation % slide.stride: tap for tap in range(min(period, slide.taps))}
    for first in range(min(slide.stride, slide.places)):
        results = range(first, slide.places, slide.stride)
        taps = range(first_taps.get((first + slide.before) % slide.stride, slide.taps), slide.taps, period)
        source = (first + slide.before - taps.start * slide.dilation) // slide.stride
        yield taps, Slide(len(results), len(taps), 1, -slide.dilation // common, -source), results


class Convolution(KernelResult):
    """`x` is ([image,] channel, *lengths)."""

    def __init__(self, x: Tensor, phases: Sequence[Phase]) -> None:
        self._groups, _, _, *taps = phases[0].weight.shape
        self._x = x if x.ndim == len(taps) + 2 else x.with_axis(0)
        self._phases = phases
        self.dtype = computed_as(x.dtype)

    def write(self, p: PlanBuilder, epilogue: Expression, out: Tensor) -> None:
        x = _by_group(self._x, self._groups)
        unfolded = [phase for phase in self._phases if not (_is_depthwise(phase) or _in_place(x, phase))]
        reaches = [
            range(min(slide.reach.start for slide in slides), max(slide.reach.stop for slide in slides))
            for slides in zip(*(phase.slides for phase in unfolded), strict=True)
        ]
        image = padded_image(p, x, reaches) if unfolded else x
        for phase in self._phases:
            view = partial(self._results, phase, out)
            if _is_depthwise(phase):
                _, _, _, *taps = phase.weight.shape
                weight = reshaped(p, phase.weight, (self._groups, *taps))
                windows = Windows(Mode.WEIGHTED, self._x, phase.slides, weight)
                windows.write(p, with_views(epilogue, view), view(out))
                continue
            if _in_place(x, phase):
                patches = _pixels(p, x, phase)
            else:
                patches = Patches(image, reaches, phase.slides).by_place
            grouped = partial(_by_group, groups=self._groups)
            ending = with_views(with_views(epilogue, view), grouped)
            _multiply(p, patches, phase.weight, ending, grouped(view(out)))

    def _results(self, phase: Phase, out: Tensor, tensor: Tensor) -> Tensor:
        """The phase's part of a tensor that broadcasts to `out`, as (image, channel, *places)."""
        return _picked(tensor.broadcast_to((self._x.shape[0], *out.shape[1 - self._x.ndim :])), phase.results)


def _is_depthwise(phase: Phase) -> bool:
    """Whether the window kernel takes it, which sums in float32."""
    _, outputs, inputs, *taps = phase.weight.shape
    return outputs == inputs == 1 and 0 < prod(taps) <= MOST_TAPS and phase.weight.dtype.kind == "f"


def _in_place(x: Tensor, phase: Phase) -> bool:
    """Whether each patch is at most one pixel, and none is padding."""
    return not phase.weight.size or all(
        slide.taps == 1 and slide.reach.start >= 0 and slide.reach.stop <= length
        for slide, length in zip(phase.slides, x.shape[2:-1], strict=True)
    )


def _pixels(p: PlanBuilder, x: Tensor, phase: Phase) -> Tensor:
    """The patches of a phase that is `_in_place`, as (image, group, *places, k)."""
    if not phase.weight.size:
        return x.viewed((*x.shape[:2], *(slide.places for slide in phase.slides), 0), [0] * x.ndim)
    channels_first = x.permuted((0, 1, -1, *range(2, x.ndim - 1)))
    pixels = _picked(channels_first, [slide.reach[:: slide.stride] for slide in phase.slides])
    channels_last = (0, 1, *range(3, x.ndim), 2)
    if merge_axes([pixels.viewed(pixels.shape[3:], pixels.strides[3:])])[0].ndim <= 1:
        return pixels.permuted(channels_last)
    # An image's places must be the rows of one matrix, which takes a copy. On a CPU driver, a copy with the
    # channels last can be read as patches, so a network's strided 1x1 convolutions all share one kernel.
    # That pays only for one image, as such a copy is slow, and for a constant weight, which is packed once.
    if p.info.is_cpu and phase.weight.constant and x.shape[0] == 1:
        image, places = contiguous_copy(p, pixels.permuted(channels_last)), pixels.shape[3:]
        return Patches(image, [range(n) for n in places], [Slide(n, 1) for n in places]).by_place
    return contiguous_copy(p, pixels).permuted(channels_last)


def _multiply(p: PlanBuilder, patches: Tensor, weight: Tensor, epilogue: Expression, out: Tensor) -> None:
    """`out` is (image, group, *places, channel)."""
    groups, outputs, _, *taps = weight.shape
    # Kernels store neighbouring columns together, and the result's neighbours are places. But a CPU driver
    # gains more from reading a patch as a row, whose address all lanes share.
    places_are_rows = p.info.is_cpu and patches.loader is not None
    steps, depth = (*range(3, weight.ndim), 2), patches.shape[-1]
    if places_are_rows:
        matrices = reshaped(p, weight.permuted((0, *steps, 1)), (groups, depth, outputs))
    else:
        matrices = reshaped(p, weight.permuted((0, 1, *steps)), (groups, outputs, depth)).swapped()
    for _ in taps[1:]:
        matrices = matrices.with_axis(1)
    product = product_of(patches, matrices, out, computed_as(weight.dtype), epilogue)
    variant, product = choose(p, product if places_are_rows else product.transposed())
    plan_product(p, product, variant)


def _by_group(tensor: Tensor, groups: int) -> Tensor:
    """(image, channel, *lengths) as (image, group, *lengths, channel)."""
    return split_axis(tensor, 1, groups).permuted((0, 1, *range(3, tensor.ndim + 1), 2))


def _picked(tensor: Tensor, indices: Sequence[range]) -> Tensor:
    """These indices along each of the last axes."""
    shape, strides, offset = list(tensor.shape), list(tensor.strides), tensor.offset
    for axis, picks in enumerate(indices, tensor.ndim - len(indices)):
        offset += picks.start * strides[axis]
        shape[axis], strides[axis] = len(picks), picks.step * strides[axis]
    return tensor.viewed(shape, strides)._replace(offset=offset)
