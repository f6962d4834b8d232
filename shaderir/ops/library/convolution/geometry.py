"""Where a sliding window lies: the checks of strides and padding, and the lengths that they give."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from shaderir.core.errors import ArgumentError
from shaderir.host.strides import Shape
from shaderir.ops.arguments import Check, integer, is_sequence, one_of
from shaderir.ops.definition import Spec
from shaderir.ops.plan.tensor import ceil_div

PerAxis: TypeAlias = int | Sequence[int]
GivenPadding: TypeAlias = int | str | Sequence[PerAxis]
Padding: TypeAlias = str | tuple[Shape, ...]  # "same", "same_lower", or (before, after) for each axis.

_LARGEST = 2**30  # Of a stride, a dilation or a padding. Kernels compute coordinates as i32.
_NAMED_PADDING = one_of(("valid", "same", "same_lower"))


class Slide(NamedTuple):
    """A window's path along one axis. At place i, tap t reads `i * stride + t * dilation - before`."""

    places: int
    taps: int
    stride: int = 1
    dilation: int = 1  # Negative in a transposed convolution.
    before: int = 0
    after: int = 0

    @property
    def reach(self) -> range:
        """From the lowest to the highest coordinate that is read, padding included."""
        last_tap = (self.taps - 1) * self.dilation
        last_place = (self.places - 1) * self.stride
        return range(min(last_tap, 0) - self.before, last_place + max(last_tap, 0) - self.before + 1)


def overlap(reach: range, length: int) -> range:
    """The part of `reach` that is not padding."""
    start = min(max(reach.start, 0), length)
    return range(start, max(min(reach.stop, length), start))


def per_axis(axes: int, least: int) -> Check:
    """Checks an integer for each axis, or one for all."""

    def check(value: Any, label: str) -> Shape:
        numbers = tuple(integer(n, label) for n in _for_each(value, axes, label))
        if not all(least <= n <= _LARGEST for n in numbers):
            raise ArgumentError(f"{label} must be from {least} to {_LARGEST:,}, not {value!r}")
        return numbers

    return check


def padding_of(axes: int) -> Check:
    """Checks a padding: a name, or for each axis or all of them a number or a pair (before, after)."""

    def check(value: Any, label: str) -> Padding:
        if not isinstance(value, str):
            return tuple(per_axis(2, 0)(pair, label) for pair in _for_each(value, axes, label))
        return ((0, 0),) * axes if _NAMED_PADDING(value, label) == "valid" else value

    return check


def _for_each(value: Any, count: int, label: str) -> Sequence[Any]:
    values = list(value) if is_sequence(value) else [value]
    if len(values) not in (1, count):
        expected = "one number" if count == 1 else f"one number or {count}"
        raise ArgumentError(f"{label} must be {expected}, not {value!r}")
    return values if len(values) == count else values * count


def split_shape(x: Spec, axes: int) -> tuple[Shape, int, Shape]:
    """The batch, which has one axis or none, the number of channels, and the lengths to slide along."""
    if len(x.shape) - axes not in (1, 2):
        lengths = ", ".join(("length",) if axes == 1 else ("depth", "height", "width")[-axes:])
        raise ArgumentError(
            f"x has shape {x.shape}, but must be [batch, channels, {lengths}] or [channels, {lengths}]"
        )
    return x.shape[: -axes - 1], x.shape[-axes - 1], x.shape[-axes:]


def slides_over(
    lengths: Shape, window: Shape, stride: Shape, padding: Padding, dilation: Shape, ceil_mode: bool = False
) -> list[Slide]:
    """With `ceil_mode` the last window may overhang the padding, if it starts before the padding does."""
    slides = []
    for axis, (length, taps, step, gap) in enumerate(zip(lengths, window, stride, dilation, strict=True)):
        span = (taps - 1) * gap + 1
        if isinstance(padding, str):
            before, after = _halves((ceil_div(length, step) - 1) * step + span - length, padding)
        else:
            before, after = padding[axis]
        slack = before + length + after - span
        places = (ceil_div(slack, step) if ceil_mode else slack // step) + 1
        if ceil_mode and (places - 1) * step >= before + length:
            places -= 1
        if places < 1:
            raise ArgumentError(
                f"the window spans {span} along axis {axis - len(lengths)}, "
                f"but x with its padding has only {before + length + after}"
            )
        slides.append(Slide(places, taps, step, gap, before, after))
    return slides


def transposed_slides(
    lengths: Shape,
    window: Shape,
    stride: Shape,
    padding: Padding,
    dilation: Shape,
    output_padding: Shape,
    output_size: Shape | None,
) -> list[Slide]:
    """For a transposed convolution, whose window slides over the result. `places` is the result's length."""
    slides = []
    for axis, (length, taps, step, gap) in enumerate(zip(lengths, window, stride, dilation, strict=True)):
        whole = (length - 1) * step + (taps - 1) * gap + 1 + output_padding[axis]
        if output_size or isinstance(padding, str):
            places = output_size[axis] if output_size else length * step
            before, _ = _halves(whole - places, padding)
        else:
            before, after = padding[axis]
            places = whole - before - after
        if places < 1:
            raise ArgumentError(f"the result would have length {places} along axis {axis - len(lengths)}")
        slides.append(Slide(places, taps, step, gap, before))
    return slides


def _halves(total: int, padding: Padding) -> tuple[int, int]:
    """The padding before and after. Only "same" puts an odd one after."""
    less, more = max(total, 0) // 2, ceil_div(max(total, 0), 2)
    return (less, more) if padding == "same" else (more, less)
