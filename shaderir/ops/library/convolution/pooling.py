"""max_pool1d to max_pool3d, and avg_pool1d to avg_pool3d."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

from shaderir.core.errors import ArgumentError
from shaderir.device import Device
from shaderir.host.strides import Shape, c_strides
from shaderir.ops.arguments import Array, Operand, flag, one_of, or_none
from shaderir.ops.definition import Attribute, Input, Operator, Result, Spec, register
from shaderir.ops.dtypes import FLOATS, I8, I32, I64, U8
from shaderir.ops.expression import Expression
from shaderir.ops.library.convolution import references
from shaderir.ops.library.convolution.geometry import (
    GivenPadding,
    PerAxis,
    Slide,
    per_axis,
    slides_over,
    split_shape,
)
from shaderir.ops.library.convolution.operators import named_after, window_attributes
from shaderir.ops.library.convolution.window import MOST_TAPS, Mode, Windows
from shaderir.ops.pending import Pending, stored
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor
from shaderir.ops.run.eager import call

_BY_AXIS_FROM = 128  # Taps. A larger window is pooled along one axis at a time, which takes fewer loads.
# Indices count within a channel, as PyTorch's do, or through the whole of x in either of ONNX's orders.
_NUMBERINGS = "in_channel", "row_major", "column_major"


def _attributes(axes: int, **others: Attribute) -> dict[str, Attribute]:
    return {
        **window_attributes(axes),
        "kernel_size": Attribute(per_axis(axes, 1)),
        "stride": Attribute(or_none(per_axis(axes, 1)), None),
        "ceil_mode": Attribute(flag, False),
        **others,
    }


def _slides(
    shape: Shape, kernel_size: Shape, stride: Shape | None, count_overhang: bool = False, **geometry: Any
) -> list[Slide]:
    """With `count_overhang`, what a last window covers beyond the padding is padding too."""
    slides = slides_over(shape[-len(kernel_size) :], kernel_size, stride or kernel_size, **geometry)
    return [slide._replace(after=slide.after + slide.stride * count_overhang) for slide in slides]


def _infer(
    axes: int, x: Spec, indices: str | None = None, count_include_pad: bool = False, **geometry: Any
) -> Result:
    batch, channels, _ = split_shape(x, axes)
    window = geometry["kernel_size"]
    if (prod(window) if indices else max(window)) > MOST_TAPS:
        limit = "in all, with indices" if indices else "along an axis"
        raise ArgumentError(f"kernel_size is {window}, but may be at most {MOST_TAPS:,} {limit}")
    shape = (*batch, channels, *(slide.places for slide in _slides(x.shape, **geometry)))
    return [Spec(shape, x.dtype), Spec(shape, I64)] if indices else Spec(shape, x.dtype)


def _pooled(
    p: PlanBuilder, mode: Mode, x: Tensor, slides: Sequence[Slide], counts_padding: bool = False
) -> Expression:
    if len(slides) == 1 or prod(slide.taps for slide in slides) < _BY_AXIS_FROM:
        return Windows(mode, x, slides, counts_padding=counts_padding)
    for axis, slide in enumerate(slides, x.ndim - len(slides)):
        alone = [slide if other == axis else Slide(n, 1) for other, n in enumerate(x.shape)]
        pooled = Windows(mode, x, alone[-len(slides) :], counts_padding=counts_padding)
        if axis < x.ndim - 1:
            x = stored(p, Pending(tuple(each.places for each in alone), pooled.dtype, pooled))
    return pooled


def _plan_average(p: PlanBuilder, result: Spec, x: Tensor, count_include_pad: bool, **geometry: Any) -> Any:
    return _pooled(p, Mode.MEAN, x, _slides(x.shape, **geometry), count_include_pad)


def _plan_max(p: PlanBuilder, result: Result, x: Tensor, indices: str | None, **geometry: Any) -> Any:
    slides = _slides(x.shape, **geometry)
    largest = _pooled(p, Mode.LARGEST, x, slides)
    if indices is None:
        return largest
    planes, lengths = x.shape[: -len(slides)], x.shape[-len(slides) :]
    between = c_strides(planes, 0 if indices == "in_channel" else prod(lengths))
    within = c_strides(lengths[::-1], 1)[::-1] if indices == "column_major" else c_strides(lengths, 1)
    numbering = x.viewed(x.shape, (*between, *within))._replace(offset=0)
    if numbering.extent > 2**31:
        raise ArgumentError(f"the indices of x, whose shape is {x.shape}, do not fit in 32 bits")
    return [largest, Windows(Mode.PLACE_OF_LARGEST, x, slides, numbering=numbering).converted(I64)]


def _max_pool(axes: int) -> Callable[..., Any]:
    inputs = (Input("x", (*FLOATS, I8, U8, I32)),)
    attributes = _attributes(axes, indices=Attribute(or_none(one_of(_NUMBERINGS)), None))
    rules = partial(_infer, axes), _plan_max, references.max_pool
    operator = register(Operator(f"max_pool{axes}d", inputs, *rules, attributes))

    def pool(
        x: Operand,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: GivenPadding = 0,
        dilation: PerAxis = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
        *,
        out: Array | Sequence[Array] | None = None,
        device: Device | None = None,
    ) -> Any:
        """The largest element of each window, as in PyTorch. `stride` is `kernel_size` unless it is given.

        With `return_indices`, a list of those and of their int64 places in the flattened channel.
        """
        geometry = {"kernel_size": kernel_size, "stride": stride, "padding": padding, "dilation": dilation}
        indices = "in_channel" if return_indices else None
        return call(operator, (x,), out, device, ceil_mode=ceil_mode, indices=indices, **geometry)

    return named_after(operator, pool)


def _average_pool(axes: int) -> Callable[..., Any]:
    attributes = _attributes(
        axes, count_include_pad=Attribute(flag, True), count_overhang=Attribute(flag, False)
    )
    rules = partial(_infer, axes), _plan_average, references.average_pool
    operator = register(Operator(f"avg_pool{axes}d", (Input("x", FLOATS),), *rules, attributes))

    def pool(
        x: Operand,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: GivenPadding = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        *,
        dilation: PerAxis = 1,
        out: Array | None = None,
        device: Device | None = None,
    ) -> Any:
        """The mean of each window, as in PyTorch. `stride` is `kernel_size` unless it is given."""
        geometry = {"kernel_size": kernel_size, "stride": stride, "padding": padding, "dilation": dilation}
        flags = {"ceil_mode": ceil_mode, "count_include_pad": count_include_pad}
        return call(operator, (x,), out, device, **flags, **geometry)

    return named_after(operator, pool)


max_pool1d, max_pool2d, max_pool3d = map(_max_pool, (1, 2, 3))
avg_pool1d, avg_pool2d, avg_pool3d = map(_average_pool, (1, 2, 3))
