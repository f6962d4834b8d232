"""Prints the registers, spills and occupancy of every GPU variant, and fails if one spills.

    RADV_FORCE_FAMILY=navi21 VK_ICD_FILENAMES=/usr/share/vulkan/icd.d/radeon_icd.x86_64.json \\
        python benchmarks/occupancy.py

With that variable, Mesa's RADV compiles for an AMD GPU that is not there. Nothing is run.
"""

import sys

from timing import print_header, print_row

from shaderir.device import default_device
from shaderir.ops.dtypes import F16, F32
from shaderir.ops.library.matmul.cutting import plan_product
from shaderir.ops.library.matmul.product import product_of
from shaderir.ops.library.matmul.variants import candidates
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.run.executable import kernel_for

FIGURES = "VGPRs", "Spilled VGPRs", "Spilled SGPRs", "Scratch size", "LDS size", "Subgroups per SIMD"
# Whether a and b are transposed, and their size: each way of loading them is in one of these.
LAYOUTS = [(False, False, 1024), (True, True, 1024), (False, True, 1023)]


def statistics(device, variant, dtype, flip_a, flip_b, size):
    p = PlanBuilder(device.info)
    a, b = (p.input((size, size), dtype, (1, size) if flip else None) for flip in (flip_a, flip_b))
    plan_product(p, product_of(a, b, p.temporary((size, size), dtype), F32), variant, splits=1)
    return kernel_for(p.dispatches[0], device).statistics()


def main():
    device = default_device()
    print(f"{device.info.summary}: the worst of {len(LAYOUTS)} layouts\n")
    print_header("Kind", "Variant", *FIGURES)
    spilling = []
    for kind, variants in candidates(device.info).items():
        for variant in variants:
            found = [statistics(device, variant, F16 if kind == "half" else F32, *each) for each in LAYOUTS]
            if not set(FIGURES) <= set(found[0]):
                sys.exit("this driver does not report RADV's statistics")
            worst = max(
                found, key=lambda each: (each["Spilled VGPRs"] + each["Spilled SGPRs"], each["VGPRs"])
            )
            print_row(kind, str(variant), *(str(worst[figure]) for figure in FIGURES))
            if worst["Spilled VGPRs"] or worst["Spilled SGPRs"]:
                spilling.append(str(variant))
    if spilling:
        sys.exit(f"these spill: {', '.join(spilling)}")


if __name__ == "__main__":
    main()
