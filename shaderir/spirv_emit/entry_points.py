"""Entry points: their execution modes, and the decorations of their input and output variables."""

from shaderir import ir
from shaderir.core import stage_io
from shaderir.core.types import VOID, scalar_of
from shaderir.ir.interface import binding_of
from shaderir.spirv_emit.code import Code
from shaderir.spirv_emit.words import NotLowered, enumerant, string

_EXECUTION_MODELS = {"compute": "GLCompute", "vertex": "Vertex", "fragment": "Fragment"}
# The capability that a builtin value or a decoration needs.
_CAPABILITIES = {
    "ClipDistance": "ClipDistance",
    "CullDistance": "CullDistance",
    **dict.fromkeys(["BaseVertex", "BaseInstance", "DrawIndex"], "DrawParameters"),
    "ViewIndex": "MultiView",
    "SamplePosition": "SampleRateShading",
    "PrimitiveId": "Geometry",
    "SampleId": "SampleRateShading",
    "Sample": "SampleRateShading",
    **dict.fromkeys(
        ["SubgroupLocalInvocationId", "SubgroupSize", "SubgroupId", "NumSubgroups"], "GroupNonUniform"
    ),
}


def check_signature(entry: ir.Function) -> None:
    if entry.parameters:
        needed = "builtin-inputs" if entry.stage == "compute" else "stage-inputs"
        raise NotLowered("an entry point's parameters", needed, entry.span)
    if entry.return_type is not VOID:
        raise NotLowered("an entry point's result", "stage-outputs", entry.span)


def declare_entry_point(code: Code, entry: ir.Function, variables: list[ir.Var]) -> None:
    """`variables` are those of the module that belong to the entry point."""
    # Before SPIR-V 1.4 an entry point lists its inputs and outputs; from then on, all its variables.
    lists_all = code.writer.target.spirv >= (1, 4)
    listed = [code.id(var) for var in variables if lists_all or var.type.space.is_stage_io]
    model = enumerant("ExecutionModel", _EXECUTION_MODELS[str(entry.stage)])
    code.writer.preamble.add("EntryPoint", model, code.ids[entry], *string(entry.name), *listed)
    if entry.stage == "fragment" and any(binding_of(v).writable for v in variables if v.group is not None):
        code.writer.features.add("fragmentStoresAndAtomics")


def declare_execution_modes(code: Code, entry: ir.Function, variables: list[ir.Var]) -> None:
    def add(mode: str, *operands: int) -> None:
        code.writer.preamble.add(
            "ExecutionMode", code.ids[entry], enumerant("ExecutionMode", mode), *operands
        )

    for name, widths in entry.modes:
        if name != "NoContraction":
            add(name, *map(int, widths))
        for bits in widths:
            code.writer.capabilities.add(name)
            code.writer.features.add(f"shader{name}Float{bits}")
    if entry.stage == "compute":
        add("LocalSize", *map(int, entry.workgroup_size))
    elif entry.stage == "fragment":
        add("OriginUpperLeft")
        for depth in [var.datum for var in variables if var.builtin == "frag_depth"]:
            add("DepthReplacing")
            if depth.depth_mode:
                add(stage_io.DEPTH_MODES[depth.depth_mode])


def decorate_stage_variable(code: Code, var: ir.Var) -> None:
    writer, id_, datum = code.writer, code.id(var), var.datum
    words = datum.arguments("interpolate") or ()
    names = [name for word in words if (name := stage_io.INTERPOLATION_DECORATIONS.get(str(word)))]
    for decoration in names:
        writer.decorate(id_, decoration)
    if datum.invariant:
        writer.decorate(id_, "Invariant")
    if datum.builtin:
        names.append(_builtin_name(var, datum.builtin))
        writer.decorate(id_, "BuiltIn", enumerant("BuiltIn", names[-1]))
    if datum.location is not None:
        if (scalar := scalar_of(datum.type)) and scalar.bits < 32:
            raise NotLowered(f"an {var.type.space} of {datum.type}", "widen-locations", var.span)
        writer.decorate(id_, "Location", datum.location)
    if datum.blend_src is not None:
        writer.decorate(id_, "Index", datum.blend_src)
        writer.features.add("dualSrcBlend")
    for name in names:
        if name in _CAPABILITIES:
            writer.require(_CAPABILITIES[name])


def _builtin_name(var: ir.Var, builtin: str) -> str:
    direction = var.type.space
    for side, name in stage_io.BUILTIN_VARIABLES[builtin].sides.items():
        if name and side.endswith(direction):
            return name
    raise ir.IRError(f"SPIR-V has no {direction} '{builtin}'", var.span)


def emit_discard(code: Code, inst: ir.Discard) -> bool:
    """Says whether the instruction that it has written ends the block."""
    if code.writer.target.can_demote:
        code.writer.require("DemoteToHelperInvocation")
        code.body.add("DemoteToHelperInvocation")
        return False
    if not inst.ends_invocation:
        raise NotLowered("a discard that the shader goes on after", "demote-to-helper", inst.span)
    code.body.add("Kill")
    return True
