"""The built-in passes and pipelines, each with the module under `shaderir.transforms` that declares it.

A name is built in if, and only if, it is listed here. Its module is imported when the name is first used.
"""

BUILT_IN = {
    "single-entry-point": "prepare.single_entry_point",
    "substitute-overrides": "prepare.substitute_overrides",
    "bounds-checks": "prepare.bounds_checks",
    "split-grid": "prepare.split_grid",
    "atomic-types": "prepare.atomic_types",
    "pad-elements": "prepare.pad_elements",
    "separate-samplers": "prepare.separate_samplers",
    "empty-array": "prepare.empty_array",
    "storage-to-addresses": "prepare.storage_to_addresses",
    "widen-halves": "prepare.widen_halves",
    "optimize": "optimize",
    "inline-functions": "optimize.inline_functions",
    "split-variables": "optimize.split_variables",
    "promote-variables": "optimize.promote_variables",
    "fold": "optimize.fold",
    "simplify-control-flow": "optimize.simplify_control_flow",
    "unroll-loops": "optimize.unroll_loops",
    "common-subexpressions": "optimize.common_subexpressions",
    "remove-bounds-checks": "optimize.remove_bounds_checks",
    "hoist-invariants": "optimize.hoist_invariants",
    "dead-code": "optimize.dead_code",
    "fuse-multiply-add": "optimize.fuse_multiply_add",
    "reorder-matrix-chains": "optimize.reorder_matrix_chains",
    "integer-dot-products": "optimize.integer_dot_products",
    "legalize": "legalize",
    "lower-print": "legalize.lower_print",
    "remove-copies": "legalize.remove_copies",
    "zero-workgroup-memory": "legalize.zero_workgroup_memory",
    "zero-large-variables": "legalize.zero_large_variables",
    "builtin-inputs": "legalize.builtin_inputs",
    "stage-inputs": "legalize.stage_inputs",
    "stage-outputs": "legalize.stage_outputs",
    "widen-locations": "legalize.widen_locations",
    "clamp-depth": "legalize.clamp_depth",
    "point-size": "legalize.point_size",
    "demote-to-helper": "legalize.demote_to_helper",
    "image-instructions": "legalize.image_instructions",
    "bit-widths": "legalize.bit_widths",
    "double-math": "legalize.double_math",
    "builtin-polyfills": "legalize.builtin_polyfills",
    "conversions": "legalize.conversions",
    "read-in-place": "legalize.read_in_place",
    "split-array-copies": "legalize.split_array_copies",
    "preserve-padding": "legalize.preserve_padding",
    "pointer-arguments": "legalize.pointer_arguments",
    "uniform-layout": "legalize.uniform_layout",
    "block-structs": "legalize.block_structs",
    "safe-integers": "legalize.safe_integers",
    "explicit-splats": "legalize.explicit_splats",
    "transposed-products": "legalize.transposed_products",
    "matrix-arithmetic": "legalize.matrix_arithmetic",
    "explicit-layout": "legalize.explicit_layout",
    "dynamic-indexing": "legalize.dynamic_indexing",
    "bound-wide-shifts": "workarounds.bound_wide_shifts",
    "scalar-min-max": "workarounds.scalar_min_max",
    "sign-by-bits": "workarounds.sign_by_bits",
    "pack-by-arithmetic": "workarounds.pack_by_arithmetic",
    "stride-in-components": "workarounds.stride_in_components",
}

# Users may take any other name. So when a release adds a pass, programs that have their own keep it.
RESERVED = frozenset(
    """block-structs bounds-checks builtin-inputs builtin-polyfills common-subexpressions conversions
    dead-code dynamic-indexing explicit-layout explicit-splats fold fuse-multiply-add
    hoist-invariants inline-functions legalize lower-print matrix-arithmetic optimize
    pointer-arguments preserve-padding promote-variables remove-bounds-checks remove-copies
    reorder-matrix-chains safe-integers simplify-control-flow single-entry-point split-array-copies
    split-grid split-variables substitute-overrides transposed-products uniform-layout unroll-loops
    zero-large-variables zero-workgroup-memory""".split()  # noqa: SIM905
)
