"""Convolutions and pooling in NumPy, one tap at a time. They share nothing with the planners."""

from __future__ import annotations

from collections.abc import Iterator
from math import ceil, floor
from typing import Any

import numpy as np


def _pads(totals: Any, padding: Any) -> Any:
    totals = np.maximum(totals, 0)
    before = totals // 2 if padding == "same" else totals - totals // 2
    return np.stack([before, totals - before], -1)


def _windows(
    x: Any,
    window: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: bool = False,
    pad_with: Any = 0,
    overhang_with: Any = 0,
) -> Iterator[tuple[tuple[int, ...], Any]]:
    """Each tap, and the element of x that it reads at every place."""
    lengths, steps = np.array(x.shape[-len(window) :]), np.array(stride)
    spans = (np.array(window) - 1) * dilation + 1
    if isinstance(padding, str):
        padding = _pads((-(-lengths // steps) - 1) * steps + spans - lengths, padding)
    places = []
    for length, span, step, (before, after) in zip(lengths, spans, steps, padding, strict=True):
        last = (ceil if ceil_mode else floor)((length + before + after - span) / step)
        places.append(last if ceil_mode and last * step >= length + before else last + 1)
    others = [(0, 0)] * (x.ndim - len(window))
    x = np.pad(x, [*others, *padding], constant_values=pad_with)
    x = np.pad(x, [*others, *((0, step) for step in steps)], constant_values=overhang_with)
    for tap in np.ndindex(*window):
        yield tap, x[(..., *_slices(tap, places, stride, dilation))]


def _slices(tap: Any, places: Any, stride: Any, dilation: Any) -> list[slice]:
    paths = zip(tap, places, stride, dilation, strict=True)
    return [slice(t * gap, t * gap + n * step, step) for t, n, step, gap in paths]


def _mixed(x: Any, matrices: Any, axes: int) -> Any:
    """x's channels through a matrix (output, input) for each group."""
    groups, outputs, inputs = matrices.shape
    batch, lengths = x.shape[: -axes - 1], x.shape[-axes:]
    mixed = matrices @ x.reshape(*batch, groups, inputs, np.prod(lengths))
    return mixed.reshape(*batch, groups * outputs, *lengths)


def _biased(y: Any, bias: Any, axes: int) -> Any:
    return y if bias is None else y + bias.reshape(bias.shape + (1,) * axes)


def convolution(x: Any, weight: Any, bias: Any, groups: int, **geometry: Any) -> Any:
    axes = weight.ndim - 2
    grouped: Any = np.stack(np.split(weight, groups))
    taps = _windows(x, weight.shape[2:], **geometry)
    return _biased(sum(_mixed(read, grouped[(..., *tap)], axes) for tap, read in taps), bias, axes)


def transposed_convolution(
    x: Any,
    weight: Any,
    bias: Any,
    groups: int,
    stride: Any,
    padding: Any,
    dilation: Any,
    output_padding: Any,
    output_size: Any,
) -> Any:
    axes = weight.ndim - 2
    grouped: Any = np.stack(np.split(weight, groups))
    lengths, window = np.array(x.shape[-axes:]), np.array(weight.shape[2:])
    whole = (lengths - 1) * stride + (window - 1) * dilation + 1 + output_padding
    if output_size or isinstance(padding, str):
        sizes = np.array(output_size or lengths * stride)
        padding = _pads(whole - sizes, padding)
    else:
        sizes = whole - np.sum(padding, -1)
    y: Any = np.zeros((*x.shape[: -axes - 1], groups * weight.shape[1], *np.maximum(whole, sizes)), x.dtype)
    for tap in np.ndindex(*window):
        y[(..., *_slices(tap, lengths, stride, dilation))] += _mixed(x, grouped[(..., *tap)].mT, axes)
    kept = [slice(before, before + size) for (before, _), size in zip(padding, sizes, strict=True)]
    return _biased(y[(..., *kept)], bias, axes)


def average_pool(
    x: Any, kernel_size: Any, stride: Any, count_include_pad: bool, count_overhang: bool, **geometry: Any
) -> Any:
    def total(terms: Any, **filling: bool) -> Any:
        taps = _windows(terms, kernel_size, stride or kernel_size, **filling, **geometry)
        return sum(read for _, read in taps)

    overhang = count_include_pad and count_overhang
    return total(x) / np.maximum(
        total(np.ones_like(x), pad_with=count_include_pad, overhang_with=overhang), 1
    )


def max_pool(x: Any, kernel_size: Any, stride: Any, indices: str | None, **geometry: Any) -> Any:
    def stacked(array: Any, outside: Any) -> Any:
        filling = {"pad_with": outside, "overhang_with": outside}
        taps = _windows(array, kernel_size, stride or kernel_size, **filling, **geometry)
        return np.stack([read for _, read in taps])

    values = stacked(x.astype(np.float64), -np.inf)
    largest = values.max(0)
    if indices is None:
        return largest
    planes, lengths = x.shape[: -len(kernel_size)], x.shape[-len(kernel_size) :]
    numbers = np.arange(np.prod(lengths)).reshape(lengths, order="F" if indices == "column_major" else "C")
    starts = np.arange(np.prod(planes)).reshape(planes + (1,) * len(lengths)) * numbers.size
    places = stacked(numbers + (0 * starts if indices == "in_channel" else starts), -1)
    first = np.argmax(((values == largest) | np.isnan(values)) & (places >= 0), 0)
    return [largest, np.take_along_axis(places, first[None], 0)[0]]
