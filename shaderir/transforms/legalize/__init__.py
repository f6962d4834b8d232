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
        "stage-inputs",
        "stage-outputs",
        "widen-locations",  # This and the next work on the variables that the last two have made.
        "clamp-depth",
        "point-size",
        "demote-to-helper",  # After stage-outputs, so that nothing comes between a discard and its return.
        "image-instructions",  # Before the next two, as it clamps and converts.
        "bit-widths",  # This and the next use builtins that need polyfills.
        "double-math",
        "builtin-polyfills",
        "conversions",
        "pointer-arguments",  # So that read-in-place can follow each pointer back to its variable.
        "read-in-place",  # After builtin-polyfills, which turns workgroupUniformLoad into a load.
        "split-array-copies",
        "preserve-padding",
        "pointer-arguments",  # Again, as the helpers of the two passes above take pointers.
        "uniform-layout",  # Like block-structs, it follows pointers from variables, but not into calls.
        "block-structs",
        "safe-integers",  # After every pass that divides or shifts.
        "explicit-splats",
        "transposed-products",  # After remove-copies, and while products are still operators.
        "matrix-arithmetic",
        "explicit-layout",  # After block-structs, whose structs it lays out.
        "dynamic-indexing",  # After the passes that loop over array values.
    ],
    "Lowers a module with no overrides to what the SPIR-V emitter accepts.",
)
