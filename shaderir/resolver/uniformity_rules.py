"""What the uniformity analysis assumes of built-in functions and values."""

from shaderir.core.builtins import Uniformity
from shaderir.core.types import Struct
from shaderir.resolver import tree
from shaderir.resolver.uniformity_graph import SUBGROUP, WORKGROUP, Node, Varying

# The scope that a call needs to be uniform in, and the diagnostic rule that can excuse it.
NEEDS = {
    Uniformity.BARRIER: (WORKGROUP, None),
    Uniformity.UNIFORM_LOAD: (WORKGROUP, None),
    Uniformity.DERIVATIVE: (WORKGROUP, "derivative_uniformity"),
    Uniformity.SUBGROUP: (SUBGROUP, "subgroup_uniformity"),
    Uniformity.SUBGROUP_MATRIX: (SUBGROUP, "subgroup_matrix_uniformity"),
}
VARYING_RESULTS = (Uniformity.ATOMIC, Uniformity.DERIVATIVE, Uniformity.SUBGROUP)
_REDUCTIONS = (
    "Add",
    "All",
    "And",
    "Any",
    "Ballot",
    "Broadcast",
    "BroadcastFirst",
    "Max",
    "Min",
    "Mul",
    "Or",
    "Xor",
)
SAME_IN_SUBGROUP = {f"subgroup{name}" for name in _REDUCTIONS}
# The narrowest scope within which a compute shader's input varies, where that is not SUBGROUP; 0 for none.
_INPUT_SCOPES = {
    "workgroup_id": 0,
    "workgroup_index": 0,
    "num_workgroups": 0,
    "num_subgroups": 0,
    "subgroup_size": 0,
    "subgroup_id": WORKGROUP,
}
DIFFERS = {WORKGROUP: "may differ between subgroups", SUBGROUP: "may differ between invocations"}


def entry_input(function: tree.Function, parameter: tree.Parameter) -> Node:
    """A struct is as uniform as its least uniform member."""
    members = parameter.type.members if isinstance(parameter.type, Struct) else [parameter]
    scopes = _INPUT_SCOPES if function.stage == "compute" else {}
    names = [
        next((str(each.arguments[0]) for each in member.attributes if each.name == "builtin"), "")
        for member in members
    ]
    worst = max(names, key=lambda name: scopes.get(name, SUBGROUP))
    if not (scope := scopes.get(worst, SUBGROUP)):
        return Node([])
    what = f"the built-in value '{worst}'" if worst else "an input"
    verb = "holds" if isinstance(parameter.type, Struct) else "is"
    return Varying(scope, (f"'{{}}' {verb} {what}, which {DIFFERS[scope]}", parameter.name, parameter.span))
