"""What `resize` must give, one slice of the result at a time, by the formulas of ONNX's Resize."""

from __future__ import annotations

import math
from fractions import Fraction
from types import SimpleNamespace
from typing import Any

import numpy as np

_HALF = Fraction(1, 2)


def resize_reference(x: Any, **attributes: Any) -> Any:
    options = SimpleNamespace(**attributes)
    axes = range(x.ndim) if options.axes is None else options.axes
    old = [x.shape[axis] for axis in axes]
    scales = [_as_meant(scale) for scale in options.scales or ()] or [
        Fraction(size, n or 1) for size, n in zip(options.sizes, old, strict=True)
    ]
    keeps_aspect = options.sizes and options.aspect != "stretch" and all(old)
    if keeps_aspect:
        scales = [min(scales) if options.aspect == "not_larger" else max(scales)] * len(old)
    outside = []
    for i, (axis, n, scale) in enumerate(zip(axes, old, scales, strict=True)):
        new = math.floor(float(n * scale) + (0.5 if keeps_aspect else 0))
        region = options.roi[i :: len(old)] if options.roi else ()
        centres = [_centre(j, n, new, scale, region, options.coordinates) for j in range(new)]
        rows = np.moveaxis(x, axis, 0)
        slices = np.array([_sample(rows, centre, scale, options) for centre in centres], x.dtype)
        x = np.moveaxis(slices.reshape(new, *rows.shape[1:]), 0, axis)
        if options.coordinates == "tf_crop_and_resize":
            outside.append((axis, [j for j, centre in enumerate(centres) if not 0 <= centre <= n - 1]))
    for axis, places in outside:
        np.moveaxis(x, axis, 0)[places] = options.extrapolation
    return x


def _as_meant(scale: float) -> Fraction:
    """The simple fraction that rounds to the same float32, if there is one."""
    simple = Fraction(scale).limit_denominator(1000)
    return simple if np.float32(simple) == np.float32(scale) else Fraction(scale)


def _centre(j: int, old: int, new: int, scale: Fraction, region: Any, coordinates: str) -> Any:
    match coordinates:
        case "asymmetric":
            return j / scale
        case "align_corners":
            return Fraction(j * (old - 1), max(new - 1, 1))
        case "tf_crop_and_resize":
            start, end = region
            return (start + (end - start) * (j / (new - 1) if new > 1 else 0.5)) * (old - 1)
        case "tf_half_pixel_for_nn":
            return (j + _HALF) / scale
        case "pytorch_half_pixel" if new == 1:
            return 0
        case "half_pixel_symmetric":
            return (old - new / scale) / 2 + (j + _HALF) / scale - _HALF
    return (j + _HALF) / scale - _HALF


def _sample(rows: Any, centre: Any, scale: Fraction, options: SimpleNamespace) -> Any:
    last = len(rows) - 1
    if options.mode == "nearest":
        below = math.floor(centre)
        rest = centre - below
        goes_up = {"floor": False, "ceil": rest > 0, "round_prefer_floor": rest > _HALF}
        return rows[min(max(below + goes_up.get(options.rounding, rest >= _HALF), 0), last)]
    narrowing = min(scale, Fraction(1)) if options.antialias else Fraction(1)
    weights = {
        place: _weight(float(abs(place - centre) * narrowing), options)
        for place in range(math.floor(centre - 2 / narrowing), math.ceil(centre + 2 / narrowing) + 1)
        if 0 <= place <= last or not options.exclude_outside
    }
    blend = sum(
        (w * rows[min(max(place, 0), last)] for place, w in weights.items() if w), np.zeros_like(rows[0])
    )
    return blend / (sum(weights.values()) or 1)


def _weight(distance: float, options: SimpleNamespace) -> float:
    a: float = options.cubic_a
    if options.mode == "linear":
        return max(1 - distance, 0)
    if distance <= 1:
        return (a + 2) * distance**3 - (a + 3) * distance**2 + 1
    return a * (distance - 1) * (distance - 2) ** 2 if distance < 2 else 0
