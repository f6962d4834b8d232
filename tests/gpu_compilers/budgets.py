"""What the vendors' compilers must make of our default kernels."""

from typing import NamedTuple

from tests.gpu_compilers.assembly import inner_loop
from tests.ops import workloads

CHIPS = ("rdna3", "rdna4", "polaris", "ampere", "turing", "pascal", "adreno750", "m1")

# Each driver's statistics for registers that went to memory, and for a thread's own arrays there.
SPILLS = {
    "radv": ("Spilled VGPRs", "Scratch size"),
    "NVK": ("Spills to memory", "SLM size"),
    "turnip": ("STP Count", "LDP Count"),
    "Honeykrisp": ("Spills", "Scratch"),
}
# No GPU has registers for this array. It shows that those statistics still mean what we take them to.
MUST_SPILL = """@group(0) @binding(0) var<storage, read_write> x: array<u32>;
@compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
    var own: array<u32, 2048>;
    own[x[i]] = i;
    x[i] = own[x[i + 64]];
}"""


def spills(kernel):
    """The figures for spills that are not zero."""
    (names,) = (names for driver, names in SPILLS.items() if kernel.device.info.driver.startswith(driver))
    statistics = kernel.statistics()
    return {name: statistics[name] for name in names if statistics[name]}


def share_of_multiply_adds(kernel):
    loop = inner_loop(kernel.listings())
    return 100 * loop.multiply_adds / loop.instructions


def instructions_for_each_multiply_add(kernel):
    loop = inner_loop(kernel.listings())
    return loop.instructions / loop.multiply_adds


def instructions_for_each_matrix_product(kernel):
    loop = inner_loop(kernel.listings())
    return loop.instructions / loop.matrix_products


def resident_warps(kernel):
    return kernel.statistics()["Max warps/SM"]


class Budget(NamedTuple):
    """On each of the chips, `measure` of the workload's first kernel lies between `least` and `most`."""

    measure: object
    workloads: tuple[workloads.Workload, ...]
    chips: tuple[str, ...]
    least: float = 0
    most: float = float("inf")


_TILES = workloads.LARGE, workloads.LARGE_LINEAR
_HALF_TILES = tuple(workload.in_half() for workload in _TILES)
_MATRIX_VECTOR = workloads.ROW_BY_MATRIX, workloads.MATRIX_BY_COLUMN
BUDGETS = [
    Budget(share_of_multiply_adds, _TILES, ("rdna3", "ampere"), least=88),
    Budget(instructions_for_each_matrix_product, _HALF_TILES, ("ampere",), most=6),
    Budget(resident_warps, _HALF_TILES, ("ampere",), least=12),
    Budget(instructions_for_each_multiply_add, _MATRIX_VECTOR, ("rdna3", "ampere"), most=3),
]
