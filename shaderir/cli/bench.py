from __future__ import annotations

import re
import time
from collections.abc import Callable, Sequence
from math import prod
from statistics import median
from typing import TYPE_CHECKING, Any

import click

from shaderir.cli import options, streams

if TYPE_CHECKING:
    from shaderir.device import Device

Sizes = tuple[int, ...]

_SHAPES = [
    "8x8x8",
    "512x512x512",
    "1024x1024x1024",
    "1000x777x333",
    "128x1536x384",
    "1x4096x4096",
    "64x128x64x128",
]
_GPU_SHAPES = ["2048x2048x2048", "4096x4096x4096"]
_SHAPE = re.compile(r"[1-9][0-9]{0,8}([x×][1-9][0-9]{0,8}){2,3}")
_MOST_ELEMENTS = 2**28
_SECONDS = 0.3  # For each figure, but never fewer than three runs.
_CHECKED_ROWS = 16
_COLUMNS = {
    "kernels": ("Kernels", "{}"),
    "gflops": ("GFLOP/s", "{:,.1f}"),
    "device_ms": ("Device ms", "{:,.3f}"),
    "call_ms": ("Call ms", "{:,.3f}"),
    "numpy_ms": ("NumPy ms", "{:,.3f}"),
    "error": ("Error", "{:.0e}"),
}


def _sizes(text: str) -> Sizes:
    if not _SHAPE.fullmatch(text):
        raise click.BadParameter(f"expected MxNxK or BATCHxMxNxK, not {text!r}", param_hint="SHAPES")
    *batch, m, n, k = sizes = tuple(map(int, re.split("[x×]", text)))
    if prod(batch) * max(m * n, m * k, k * n) > _MOST_ELEMENTS:
        raise click.BadParameter(
            f"{text} has a matrix of over {_MOST_ELEMENTS:,} elements", param_hint="SHAPES"
        )
    return sizes


@click.command("bench")
@click.argument("shapes", nargs=-1)
@options.device_option
@click.option("--dtype", type=click.Choice(["float32", "float16"]), default="float32", show_default=True)
@options.format_option
def command(shapes: Sequence[str], device: str | None, dtype: str, form: str) -> None:
    """Time matmul on a device, for SHAPES such as 512x512x512 (MxNxK, after an optional batch).

    GFLOP/s and "Device" are for device arrays; "Call" is from NumPy arrays to a NumPy array; "NumPy"
    is NumPy's own float32 product. "Error" is relative to the largest element, against float64.
    """
    from rich.table import Column, Table

    from shaderir.device import Device

    chosen = [_sizes(text) for text in shapes or _SHAPES]
    with Device(device) as opened, streams.console(stderr=True).status("Timing"):
        info = opened.info
        if not (shapes or info.is_cpu):
            chosen += map(_sizes, _GPU_SHAPES)
        rows = [_measure(opened, sizes, dtype) for sizes in chosen]
    if form == "json":
        streams.write_json(streams.STANDARD, {"device": info.summary, "dtype": dtype, "products": rows})
        return
    columns = [Column(title, justify="right") for title, _ in _COLUMNS.values()]
    table = Table(Column("M×N×K", no_wrap=True), *columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(row["shape"], *(style.format(row[key]) for key, (_, style) in _COLUMNS.items()))
    streams.console().print(f"{info.summary}, {dtype}", table)


def _measure(device: Device, sizes: Sizes, dtype: str) -> dict[str, Any]:
    import numpy as np

    from shaderir import ops
    from shaderir.ops.library.matmul.tuning import timer

    *batch, m, n, k = sizes
    generator = np.random.default_rng(0)
    singles = [generator.standard_normal((*batch, *shape), np.float32) for shape in ((m, k), (k, n))]
    a, b = (x.astype(dtype, copy=False) for x in singles)
    checked = np.s_[..., :: max(m // _CHECKED_ROWS, 1), :]
    expected = a[checked].astype(np.float64) @ b.astype(np.float64)
    error = abs(ops.matmul(a, b, device=device)[checked] - expected).max() / abs(expected).max()
    x, y = device.array(a), device.array(b)
    seconds = _typical(timer(device, lambda: x @ y))
    kernels = dict.fromkeys(d.name.removeprefix("matmul_") for d in ops.explain(ops.matmul, x, y).dispatches)
    return {
        "shape": "×".join(map(str, sizes)),
        "kernels": "+".join(kernels),
        "gflops": 2 * prod(sizes) / seconds / 1e9,
        "device_ms": seconds * 1e3,
        "call_ms": _typical(lambda: _clocked(ops.matmul, a, b, device=device)) * 1e3,
        "numpy_ms": _typical(lambda: _clocked(np.matmul, *singles)) * 1e3,
        "error": float(error),
    }


def _clocked(function: Callable[..., object], *args: Any, **kwargs: Any) -> float:
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def _typical(measure: Callable[[], float]) -> float:
    deadline = time.perf_counter() + _SECONDS
    times = [measure() for _ in range(3)]
    while time.perf_counter() < deadline:
        times.append(measure())
    return median(times)
