"""The pipeline that leaves only what SPIR-V for Vulkan can say, with WGSL's meaning kept."""

from shaderir.transforms.registry import pipeline

pipeline(
    "legalize",
    [
        "lower-print",
        "remove-copies",
        "zero-workgroup-memory",
        "zero-large-variables",
        "builtin-inputs",  # After the passes that add entry point parameters.
        "builtin-polyfills",
        "conversions",
        "split-array-copies",
        "preserve-padding",
        "pointer-arguments",  # After the last two, whose helpers take pointers.
        "uniform-layout",  # This and the next follow pointers from their variables, so not through calls.
        "block-structs",
        "safe-integers",  # After every pass that divides or shifts.
        "explicit-splats",
        "transposed-products",  # After remove-copies, and while products are still operators.
        "matrix-arithmetic",
        "explicit-layout",  # After block-structs, whose structs it lays out.
        "dynamic-indexing",  # After the passes that loop over array values.
    ],
    "Lowers a module with one entry point and no overrides to what the SPIR-V emitter accepts.",
)
