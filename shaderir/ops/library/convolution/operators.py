"""conv1d to conv3d, and their transposes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

from shaderir.core.errors import ArgumentError
from shaderir.device import Device
from shaderir.ops.arguments import Array, Operand, integer, or_none
from shaderir.ops.definition import Attribute, Input, Operator, Spec, register
from shaderir.ops.dtypes import FLOATS, I32
from shaderir.ops.expression import Expression, Load
from shaderir.ops.library.convolution import references
from shaderir.ops.library.convolution.geometry import (
    GivenPadding,
    PerAxis,
    padding_of,
    per_axis,
    slides_over,
    split_shape,
    transposed_slides,
)
from shaderir.ops.library.convolution.kernel_call import Convolution, Phase, transposed_phases
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor
from shaderir.ops.run.eager import call
from shaderir.ops.views import split_axis, with_trailing_axes

_MOST_PHASES = 2**14  # Of a transposed convolution, each of which is a dispatch.
_DTYPES = *FLOATS, I32
_INPUTS = Input("x", _DTYPES), Input("weight", _DTYPES), Input("bias", _DTYPES, optional=True)


def window_attributes(axes: int) -> dict[str, Attribute]:
    return {
        "stride": Attribute(per_axis(axes, 1), (1,) * axes),
        "padding": Attribute(padding_of(axes), ((0, 0),) * axes),
        "dilation": Attribute(per_axis(axes, 1), (1,) * axes),
    }


def named_after(operator: Operator, function: Callable[..., Any]) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = operator.name
    return function


def _infer(
    axes: int, transposed: bool, x: Spec, weight: Spec, bias: Spec | None, groups: int, **geometry: Any
) -> Spec:
    batch, channels, lengths = split_shape(x, axes)
    layout = "[in, out / groups, *window]" if transposed else "[out, in / groups, *window]"
    if len(weight.shape) != axes + 2 or 0 in weight.shape[2:]:
        raise ArgumentError(f"weight has shape {weight.shape}, but must be {layout}, with a {axes}-D window")
    first, second, *window = weight.shape
    if groups < 1 or first % groups:
        raise ArgumentError(f"weight of shape {weight.shape} does not split into {groups} groups")
    outputs, inputs = (second * groups, first) if transposed else (first, second * groups)
    if channels != inputs:
        raise ArgumentError(
            f"x of shape {x.shape} has {channels} channels, but weight of shape {weight.shape} "
            f"takes {inputs}: it is {layout}, and groups is {groups}"
        )
    if bias is not None and bias.shape != (outputs,):
        raise ArgumentError(f"bias has shape {bias.shape}, but there are {outputs} output channels")
    if transposed and prod(geometry["stride"]) > _MOST_PHASES:
        raise ArgumentError(
            f"stride is {geometry['stride']}, but its product may be at most {_MOST_PHASES:,}"
        )
    slides = (transposed_slides if transposed else slides_over)(lengths, tuple(window), **geometry)
    return Spec((*batch, outputs, *(slide.places for slide in slides)), x.dtype)


def _plan(
    transposed: bool,
    p: PlanBuilder,
    result: Spec,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    groups: int,
    **geometry: Any,
) -> Expression | Tensor:
    if not result.size:
        return p.temporary(*result)
    window, grouped = weight.shape[2:], split_axis(weight, 0, groups)
    lengths = x.shape[-len(window) :]
    if transposed:
        phases = list(
            transposed_phases(grouped.swapped(1, 2), transposed_slides(lengths, window, **geometry))
        )
    else:
        slides = slides_over(lengths, window, **geometry)
        phases = [Phase(grouped, slides, [range(slide.places) for slide in slides])]
    sums = Convolution(x, phases)
    return sums if bias is None else sums + Load(with_trailing_axes(bias, len(window)))


def _convolution(axes: int) -> Callable[..., Any]:
    attributes = {**window_attributes(axes), "groups": Attribute(integer, 1)}
    rules = partial(_infer, axes, False), partial(_plan, False), references.convolution
    operator = register(Operator(f"conv{axes}d", _INPUTS, *rules, attributes))

    def convolve(
        x: Operand,
        weight: Operand,
        bias: Operand | None = None,
        stride: PerAxis = 1,
        padding: GivenPadding = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        *,
        out: Array | None = None,
        device: Device | None = None,
    ) -> Any:
        """As in PyTorch: `x` is [batch, in, *lengths], and `weight` is [out, in / groups, *window].

        `padding` may also give an axis a pair (before, after), or be "valid", "same" or "same_lower".
        """
        geometry = {"stride": stride, "padding": padding, "dilation": dilation}
        return call(operator, (x, weight, bias), out, device, groups=groups, **geometry)

    return named_after(operator, convolve)


def _transposed_convolution(axes: int) -> Callable[..., Any]:
    attributes = {
        **window_attributes(axes),
        "groups": Attribute(integer, 1),
        "output_padding": Attribute(per_axis(axes, 0), (0,) * axes),
        "output_size": Attribute(or_none(per_axis(axes, 1)), None),  # If given, it decides the padding.
    }
    rules = partial(_infer, axes, True), partial(_plan, True), references.transposed_convolution
    operator = register(Operator(f"conv_transpose{axes}d", _INPUTS, *rules, attributes))

    def convolve(
        x: Operand,
        weight: Operand,
        bias: Operand | None = None,
        stride: PerAxis = 1,
        padding: GivenPadding = 0,
        output_padding: PerAxis = 0,
        groups: int = 1,
        dilation: PerAxis = 1,
        *,
        out: Array | None = None,
        device: Device | None = None,
    ) -> Any:
        """As in PyTorch: `x` is [batch, in, *lengths], and `weight` is [in, out / groups, *window].

        `padding` is cut from both ends of the result, and `output_padding` is added to its far end.
        """
        geometry = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
        return call(operator, (x, weight, bias), out, device, output_padding=output_padding, **geometry)

    return named_after(operator, convolve)


conv1d, conv2d, conv3d = map(_convolution, (1, 2, 3))
conv_transpose1d, conv_transpose2d, conv_transpose3d = map(_transposed_convolution, (1, 2, 3))
