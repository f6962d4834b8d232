"""Plans window.wgsl, which slides a window over each channel by itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import IntEnum
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shaderir.ops.dtypes import F32, I32, DType, WgslType, computed_as, in_memory
from shaderir.ops.expression import Expression, Formula, KernelResult, wgsl_function
from shaderir.ops.library.convolution.geometry import Slide, overlap
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.kernel_source import kernel_source
from shaderir.ops.plan.params import Struct
from shaderir.ops.plan.tensor import Tensor, ceil_div

# Of one window. This bounds the rounding error, and stays below the 65,535 iterations after which one
# driver ends a loop.
MOST_TAPS = 2**15
_AXES = 3
_CPU_LANES, _CPU_RUN = 8, 4
_KEY_OF_MINUS_INFINITY = -0x7F800001
_UNROLLED = ("optimize:unroll_budget=4096",)
_WORK_FOR_A_TAP = 8  # In multiply-adds, as each tap also takes a load and tests of its edges.
_KERNEL = Path(__file__).with_name("window.wgsl")


class Mode(IntEnum):
    WEIGHTED = 0
    MEAN = 1
    LARGEST = 2
    PLACE_OF_LARGEST = 3


class Windows(KernelResult):
    """What `mode` makes of each window over `x`, which is ([image,] channel, *lengths).

    `weight` is (channel, *taps). `numbering` is a view whose offset and strides give each element of
    `x` the number that PLACE_OF_LARGEST reports. With `counts_padding`, MEAN divides by the padding too.
    """

    def __init__(
        self,
        mode: Mode,
        x: Tensor,
        slides: Sequence[Slide],
        weight: Tensor | None = None,
        numbering: Tensor | None = None,
        counts_padding: bool = False,
    ) -> None:
        self.mode, self.x, self.slides = mode, x, slides
        self.weight, self.numbering, self.counts_padding = weight, numbering, counts_padding
        self.dtype = I32 if mode is Mode.PLACE_OF_LARGEST else computed_as(x.dtype)

    def write(self, p: PlanBuilder, epilogue: Expression, out: Tensor) -> None:
        """`out` may have any strides."""
        formula, axes = Formula(epilogue, 1, "epilogue"), len(self.slides)
        x, numbering, weight = (_five_axes(t or self.x, axes) for t in (self.x, self.numbering, self.weight))
        results = [_five_axes(t.broadcast_to(out.shape), axes) for t in (out, *formula.tensors)]
        slides = [Slide(n, 1) for n in results[0].shape[:-axes]] + list(self.slides)
        counted = [
            range(-slide.before, length + slide.after) if self.counts_padding else range(length)
            for slide, length in zip(slides, x.shape, strict=True)
        ]
        whole = _Piece(x, numbering, weight if self.weight else None, results, slides, counted)
        for piece in _pieces(p, whole):
            _dispatch(p, self.mode, formula, self.dtype, piece)


class _Piece(NamedTuple):
    """Everything has the axes (image, channel, z, y, x)."""

    x: Tensor
    numbering: Tensor
    weight: Tensor | None
    results: list[Tensor]  # The output, and the tensors that the epilogue reads.
    slides: list[Slide]
    counted: list[range]  # The coordinates that a mean divides by.

    def sliced(self, axis: int, start: int, stop: int) -> _Piece:
        """These places along an axis, with only the part of `x` that they read."""
        slides, counted, slide = list(self.slides), list(self.counted), self.slides[axis]
        slide = slide._replace(places=stop - start, before=slide.before - start * slide.stride)
        read = overlap(slide.reach, self.x.shape[axis])
        slides[axis] = slide._replace(before=slide.before + read.start)
        counted[axis] = range(counted[axis].start - read.start, counted[axis].stop - read.start)
        x, numbering = (tensor.sliced(axis, read.start, read.stop) for tensor in (self.x, self.numbering))
        weight = self.weight.sliced(axis, start, stop) if self.weight and axis == 1 else self.weight
        results = [tensor.sliced(axis, start, stop) for tensor in self.results]
        return _Piece(x, numbering, weight, results, slides, counted)


def _five_axes(tensor: Tensor, sliding: int) -> Tensor:
    for _ in range(_AXES - sliding):
        tensor = tensor.with_axis(-sliding - 1)
    return tensor if tensor.ndim == _AXES + 2 else tensor.with_axis(0)


def _pieces(p: PlanBuilder, piece: _Piece) -> Iterator[_Piece]:
    """The piece, halved until a binding can hold each of its tensors."""
    large = next((t for t in (piece.x, *piece.results, piece.weight) if t and not p.fits(t)), None)
    axes = [axis for axis, slide in enumerate(piece.slides) if slide.places > 1]
    if large is None or not axes:  # Where nothing is left to cut, `p.dispatch` refuses it.
        yield piece
        return
    axis = max(axes, key=lambda axis: (large.shape[axis] - 1) * large.strides[axis])
    places = piece.slides[axis].places
    yield from _pieces(p, piece.sliced(axis, 0, places // 2))
    yield from _pieces(p, piece.sliced(axis, places // 2, places))


def _dispatch(p: PlanBuilder, mode: Mode, formula: Formula, dtype: DType, piece: _Piece) -> None:
    x, (out, *others), slides, counted = piece.x, piece.results, piece.slides[2:], piece.counted[2:]
    images, channels, *places = out.shape
    operands = {f"operand{i}": tensor for i, tensor in enumerate(others)}
    reads = {"x": x, "weight": piece.weight or x, **operands}
    # A CPU driver loads a weight once for all lanes only if it can see that they share a channel.
    by_channel = p.info.is_cpu
    # A GPU's cache shares the loads of neighbouring threads, whose accesses should then be neighbours too.
    threads, run = (_CPU_LANES, _CPU_RUN) if p.info.is_cpu else (p.threads, 1)
    kernel = kernel_source(
        _KERNEL,
        passes=_UNROLLED,
        enables=formula.enables,
        generated=_generated(formula, operands),
        MODE=int(mode),
        THREADS=threads,
        RUN=run,
        X=in_memory(x.dtype),
        FLOAT=x.dtype.kind == "f",
        LOWEST=_KEY_OF_MINUS_INFINITY if computed_as(x.dtype) == F32 else int(np.iinfo(x.dtype).min),
        Own=WgslType(dtype),
        Out=in_memory(out.dtype),
        DEEP=places[0] > 1,
        BY_CHANNEL=by_channel,
        **{
            f"{name.upper()}_{letter}": getattr(slide, name)
            for name in ("taps", "stride", "dilation")
            for letter, slide in zip("ZYX", slides, strict=True)
        },
    )
    params = Struct(
        "Params",
        places=tuple(places),
        channels=channels,
        lengths=x.shape[2:],
        before=tuple(slide.before for slide in slides),
        counted_start=tuple(coordinates.start for coordinates in counted),
        counted=tuple(map(len, counted)),
        numbering=_view(piece.numbering, piece.numbering.offset),
        **{name: _view(tensor, p.offset(tensor)) for name, tensor in {**reads, "out": out}.items()},
        **formula.fields,
    )
    runs = prod(places[:-1]) * ceil_div(places[-1], run)
    if by_channel:
        workgroups = ceil_div(runs, threads), channels, images
    else:
        workgroups = ceil_div(runs * channels, threads), 1, images
    work = out.size * prod(slide.taps for slide in slides) * _WORK_FOR_A_TAP
    p.dispatch(kernel, workgroups, params, reads=reads, writes={"out": out}, work=work)


def _view(tensor: Tensor, offset: int) -> Struct:
    strides = [stride if n > 1 else 0 for n, stride in zip(tensor.shape, tensor.strides, strict=True)]
    return Struct("View", offset=offset, **dict(zip(("image", "channel", *"zyx"), strides, strict=True)))


def _generated(formula: Formula, operands: dict[str, Tensor]) -> str:
    bindings = [
        f"@group(0) @binding({binding}) var<storage> {name}: array<{in_memory(operand.dtype)}>;"
        for binding, (name, operand) in enumerate(operands.items(), 3)
    ]
    value = formula.call([f"{name}[locate(params.{name}, plane, at)]" for name in operands], own="own")
    finish = wgsl_function("finish(own: Own, plane: vec2u, at: vec3i) -> Out", [f"return Out({value});"])
    return "\n\n".join(filter(None, ["\n".join(bindings), finish, formula.wgsl]))
