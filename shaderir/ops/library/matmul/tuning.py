"""Times the variants of each kind of product on a device, and checks what each one computes."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from functools import cache
from itertools import zip_longest
from math import prod
from typing import Any, NamedTuple

import numpy as np

from shaderir.core.files import FileError
from shaderir.device import Device, DeviceError, DeviceInfo, DeviceLostError, DeviceTimeoutError
from shaderir.ops.definition import Attribute, Input, Operator, Spec
from shaderir.ops.dtypes import computed_as
from shaderir.ops.library.matmul import tuning_file
from shaderir.ops.library.matmul.cutting import plan_product
from shaderir.ops.library.matmul.product import product_of, product_shape
from shaderir.ops.library.matmul.variants import Variant, candidates
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor
from shaderir.ops.run.eager import call

# The batch, m, n and k that stand for each kind of product: on a CPU driver, and on a GPU.
_SAMPLES = {
    "small": ((4096, 8, 8, 8), (65536, 8, 8, 8)),
    "vector": ((1, 1, 2048, 2048), (1, 1, 4096, 4096)),
    "dots": ((1, 1, 2048, 2048), (1, 1, 4096, 4096)),
    "narrow": ((1, 16, 1024, 1024), (1, 32, 4096, 1024)),
    "medium": ((1, 256, 256, 256), (1, 512, 512, 512)),
    "large": ((1, 576, 576, 512), (1, 2048, 2048, 2048)),
    "half": ((1, 128, 128, 128), (1, 2048, 2048, 2048)),
}
_RUNS = 5
_HOPELESS = 3  # A variant this many times slower than the default is not run again.
_CLEARLY_FASTER = 1.05  # What it takes to unseat the default, so that noise does not.
_RACED_LAYOUTS = 3
_log = logging.getLogger("shaderir")


class Trial(NamedTuple):
    """`speedup` is against the first right variant of the kind. A variant that failed has a `problem`."""

    kind: str
    variant: Variant
    gflops: float = 0
    speedup: float = 0
    problem: str = ""


def _plan_with(
    p: PlanBuilder, result: Spec, a: Tensor, b: Tensor, variant: Variant, splits: int | None
) -> Tensor:
    out = p.temporary(*result)
    if not a.shape[-1]:  # Only this kernel is sure to read nothing where there are no terms.
        variant = candidates(p.info)["small"][0]
    if out.size:
        plan_product(p, product_of(a, b, out, computed_as(out.dtype)), variant, splits)
    return out


_ON_VARIANT = Operator(
    "matmul",
    (Input("a"), Input("b")),
    lambda a, b, **_: Spec(product_shape(a.shape, b.shape), a.dtype),
    _plan_with,
    reference=None,
    attributes=dict.fromkeys(("variant", "splits"), Attribute(lambda value, label: value)),
)


def matmul_with(
    variant: Variant, a: Any, b: Any, splits: int | None = None, device: Device | None = None
) -> Any:
    """`ops.matmul`, on a variant of the caller's choice."""
    return call(_ON_VARIANT, (a, b), None, device, variant=variant, splits=splits)


def schedule(table: Mapping[str, Sequence[Variant]]) -> list[tuple[str, Variant]]:
    """The kinds take turns, so that a short budget reaches the likeliest variants of each."""
    columns = [[(kind, variant) for variant in variants] for kind, variants in table.items()]
    return [entry for row in zip_longest(*columns) for entry in row if entry is not None]


def search(device: Device, entries: Iterable[tuple[str, Variant]], seconds: float) -> Iterator[Trial]:
    """Tries the entries in order, and starts none once `seconds` have passed."""
    deadline = time.monotonic() + seconds
    samples: dict[str, _Sample] = {}
    for kind, variant in entries:
        if time.monotonic() >= deadline:
            return
        if kind not in samples:
            samples[kind] = _Sample(device, kind)
        yield samples[kind].attempt(variant)


def winners(trials: Iterable[Trial]) -> dict[str, Trial]:
    """The best right trial of each kind. The first tried is the default."""
    best: dict[str, Trial] = {}
    for trial in trials:
        holder = best.get(trial.kind)
        if not trial.problem and (holder is None or trial.speedup > max(holder.speedup, _CLEARLY_FASTER)):
            best[trial.kind] = trial
    return best


@cache
def try_tensor_cores(info: DeviceInfo) -> Variant:
    """Races the first subgroup-matrix layouts with the plain kernel, once for each device and driver.

    Some drivers offer subgroup matrices with no hardware behind them.
    """
    runners = candidates(info)["half"][: 1 + _RACED_LAYOUTS]

    def race() -> list[Trial]:
        with Device(info.index) as device:
            return list(search(device, [("half", variant) for variant in runners], np.inf))

    # The caller may be recording a batch, which would watch the race's arrays, or be inside `explain`,
    # which would stop at its first product. Another thread with an empty context sees neither.
    with ThreadPoolExecutor(1) as apart:
        trials = apart.submit(Context().run, race).result()
    best = winners(trials).get("half")
    variant = best.variant if best else runners[0]
    outcomes = "; ".join(f"{t.variant}: {t.problem or f'{t.gflops:,.0f} GFLOP/s'}" for t in trials)
    level = logging.WARNING if any(trial.problem for trial in trials) else logging.INFO
    _log.log(level, "float16 products on %s will use %s (%s)", info.name, variant, outcomes)
    with contextlib.suppress(FileError):  # With a read-only cache, each process holds its own race.
        tuning_file.save(info, {"half": str(variant)})
    return variant


class _Sample:
    """Operands of small integers, whose product every right kernel gets exactly."""

    def __init__(self, device: Device, kind: str) -> None:
        self.device, self.kind = device, kind
        sizes = _SAMPLES[kind][not device.info.is_cpu]
        self.flops = 2 * prod(sizes)
        self.default: Callable[[], float] | None = None
        self.timed = self._operands(*sizes)
        self.ragged = self._operands(2, *(min(size, 64) + 3 for size in sizes[1:]))

    def _operands(self, batch: int, m: int, n: int, k: int) -> tuple[Any, Any, Any]:
        dtype = np.float16 if self.kind == "half" else np.float32
        generator = np.random.default_rng(0)
        a, b = (generator.integers(-2, 3, (batch, *shape)).astype(np.float32) for shape in ((m, k), (k, n)))
        right = (
            self.device.array(b.mT.astype(dtype, "C")).mT
            if self.kind == "dots"
            else self.device.array(b.astype(dtype))
        )
        return self.device.array(a.astype(dtype)), right, (a @ b).astype(dtype)

    def attempt(self, variant: Variant) -> Trial:
        try:
            for a, b, expected in (self.ragged, self.timed):
                if not np.array_equal(matmul_with(variant, a, b).numpy(), expected):
                    return Trial(self.kind, variant, problem="wrong result")
        except (DeviceLostError, DeviceTimeoutError):
            raise
        except DeviceError as error:  # As when the driver's compiler gives up on this variant.
            return Trial(self.kind, variant, problem=str(error))
        run = timer(self.device, lambda: matmul_with(variant, *self.timed[:2]))
        self.default = default = self.default or run
        ours = theirs = np.inf
        for _ in range(_RUNS):  # In turns, so that a busy spell of the machine slows both.
            ours = min(ours, run())
            theirs = ours if default is run else min(theirs, default())
            if ours > _HOPELESS * theirs:
                break
        return Trial(self.kind, variant, self.flops / ours / 1e9, theirs / ours)


def timer(device: Device, work: Callable[[], object]) -> Callable[[], float]:
    """Records work on device arrays. The function returned runs it, and gives the seconds that it took."""
    with device.batch(run=False) as batch:
        for _ in range(repeats := 1 if device.info.is_cpu else 8):  # A GPU outruns the submission.
            work()

    def run() -> float:
        start = time.perf_counter()
        batch.run()
        batch.wait()
        return (time.perf_counter() - start) / repeats

    return run
