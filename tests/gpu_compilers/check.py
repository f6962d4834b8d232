"""Checks one chip, in a process that `scripts/with-gpu` has started. Its driver runs nothing."""

import logging
import logging.handlers
import sys

import numpy as np

from shaderir.core.errors import Error
from shaderir.device import Device
from shaderir.ops.library.matmul import tuning, tuning_file, variants
from shaderir.ops.run.executable import kernel_for
from tests.gpu_compilers.budgets import BUDGETS, MUST_SPILL, spills
from tests.ops import workloads
from tests.ops.matmuls.devices import dispatch_of
from tests.ops.matmuls.reference import transposed


def all_workloads(info):
    """Where float16 can only be stored, every kernel is another. Elsewhere a few stand for the rest."""
    listed = [*workloads.PRODUCTS, *workloads.OTHERS]
    halves = [*workloads.PRODUCTS[:5], *workloads.OTHERS[::4]] if "shaderFloat16" in info.features else listed
    floats = [w.in_half() for w in halves if w.in_half().specs != w.specs]
    return [*listed, *workloads.of_the_other_operators(), *floats]


def choose_tensor_cores(info):
    """Nothing runs here, so they must lose their race. They are then chosen as if they had won it."""
    if half := variants.candidates(info).get("half"):
        if tuning.try_tensor_cores(info) != half[0]:
            yield "a tensor-core kernel won its race with a wrong result"
        tuning_file.save(info, {"half": str(half[1])})


def other_layouts(info):
    """The default of each kind of product on factors that are transposed, and on ones that are ragged too."""
    for kind, offered in variants.candidates(info).items():
        variant, dtype = (offered[1], "f2") if kind == "half" else (offered[0], "f4")
        for size in 64, 63:
            square = np.zeros((size, size), dtype)
            yield (
                f"{variant}, transposed, {size}",
                dispatch_of(info, variant, *[transposed(square)] * 2, square),
            )


def problems(device, chip):
    info, steps = device.info, {}
    yield from choose_tensor_cores(info)
    calls = all_workloads(info)
    for workload in calls:
        try:
            workload.submit(device)
        except IndexError:
            pass  # A gather reads back its flag for bad indices, and here that memory holds anything.
        except Error as error:
            yield f"{workload}: {error}"
            continue
        plan = workload.plan(info)
        steps |= {step.kernel: (str(workload), step) for step in (*plan.setup, *plan.dispatches)}
    steps |= {step.kernel: (name, step) for name, step in other_layouts(info)}

    if not spills(device.kernel(MUST_SPILL)):
        yield "the driver's statistics show no spill for a kernel that must have one"
    for name, step in steps.values():
        if found := spills(kernel_for(step, device)):
            yield f"{name}: {step.name} spills: {found}"
    print(f"{chip}: {info.summary}: {len(calls)} calls, {len(steps)} kernels")

    for measure, measured, chips, least, most in BUDGETS:
        for workload in measured if chip in chips else ():
            figure = measure(kernel_for(workload.plan(info).dispatches[0], device))
            line = f"{workload}: {measure.__name__.replace('_', ' ')}: {figure:.4g}"
            print(f"  {line}")
            if not least <= figure <= most:
                yield f"{line}, but the budget is {least or most}"


def main(chip):
    layer = logging.handlers.BufferingHandler(sys.maxsize)
    logging.getLogger("shaderir").addHandler(logging.NullHandler())
    logging.getLogger("shaderir.validation").addHandler(layer)
    with Device("gpu", validation=True) as device:
        found = list(problems(device, chip))
    found += [f"the validation layer: {record.getMessage()}" for record in layer.buffer]
    for problem in found:
        print(f"  FAILED {problem}")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
