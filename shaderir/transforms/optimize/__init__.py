"""Passes that make a module faster. The pipeline leaves out those that change how floats round."""

from shaderir.transforms.registry import pipeline

pipeline(
    "optimize",
    [
        "inline-functions",  # First: a variable whose address is passed to a call cannot be promoted.
        "split-variables",
        "promote-variables",
        "fold",
        "simplify-control-flow",
        "unroll-loops",  # After promote-variables and fold, which show the counters and their bounds.
        "split-variables",  # After unroll-loops, which makes indices constant.
        "promote-variables",
        "fold",
        "common-subexpressions",
        "remove-bounds-checks",  # After common-subexpressions: a test and an index must be one value.
        "simplify-control-flow",
        "hoist-invariants",  # After remove-bounds-checks, which judges a clamp by the tests before it.
        "fold",
        "common-subexpressions",
        "dead-code",  # Last: the others leave behind what they have made needless.
    ],
    "Every optimisation that leaves results exactly as they are.",
)
