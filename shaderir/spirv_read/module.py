"""A whole module: what it may ask for, its functions, and its entry points."""

from collections import Counter

from shaderir import ir
from shaderir.core.diagnostics import CompileError
from shaderir.core.headroom import LARGE_TEXT, Headroom
from shaderir.core.stage_io import EXECUTION_MODES
from shaderir.core.types import VOID, Attribute, Pointer, Space
from shaderir.ir import IRError
from shaderir.ir.usage import callees_first, root_values_used
from shaderir.ir.verifier import verify_declarations
from shaderir.spirv_format.grammar import enumerant
from shaderir.spirv_read import extended, images, subgroups  # noqa: F401 (they register their readers)
from shaderir.spirv_read.control_flow import read_body
from shaderir.spirv_read.declarations import Declarations, mark_aliases, workgroup_size
from shaderir.spirv_read.functions import FunctionScope, function_for
from shaderir.spirv_read.scope import Globals
from shaderir.spirv_read.sections import STAGES, EntryPoint, Sections, unique_name
from shaderir.spirv_read.stage_io import Interface
from shaderir.spirv_read.synchronization import settle_fences

# The capabilities that a module may declare. Compilers declare some that they then do not use, so a few of
# these allow more than the IR has, and an instruction that needs the rest is refused by itself.
_CAPABILITIES = """Matrix Shader Float16 Float64 Int8 Int16 Int64 Int64Atomics AtomicFloat32AddEXT
StorageBuffer16BitAccess UniformAndStorageBuffer16BitAccess StoragePushConstant16 StorageInputOutput16
StorageBuffer8BitAccess UniformAndStorageBuffer8BitAccess StoragePushConstant8
GroupNonUniform GroupNonUniformVote GroupNonUniformArithmetic GroupNonUniformBallot GroupNonUniformShuffle
GroupNonUniformShuffleRelative GroupNonUniformClustered GroupNonUniformQuad GroupNonUniformRotateKHR
DotProduct DotProductInputAll DotProductInput4x8Bit DotProductInput4x8BitPacked CooperativeMatrixKHR
VulkanMemoryModel VulkanMemoryModelDeviceScope VariablePointers VariablePointersStorageBuffer
DenormPreserve SignedZeroInfNanPreserve RoundingModeRTE ExpectAssumeKHR
Sampled1D Image1D SampledCubeArray ImageCubeArray ImageQuery ImageGatherExtended StorageImageExtendedFormats
StorageImageReadWithoutFormat StorageImageWriteWithoutFormat
Geometry ClipDistance CullDistance SampleRateShading DerivativeControl DemoteToHelperInvocation
DrawParameters MultiView"""
# These come with texel buffers and acceleration structures, which the runtime cannot bind either.
_UNBINDABLE = ("SampledBuffer", "ImageBuffer", "RayQueryKHR", "RayTracingKHR")
# Execution modes that are read elsewhere, or that ask for nothing that the IR does not do anyway.
_PLAIN_MODES = """LocalSize LocalSizeId LocalSizeHint LocalSizeHintId OriginUpperLeft DepthReplacing
DepthGreater DepthLess DepthUnchanged SubgroupUniformControlFlowKHR MaximallyReconvergesKHR"""
# SPIR-V has no uniformity analysis, so WGSL that is written from it must turn these rules down.
_UNIFORMITY_RULES = {
    "Fragment": "derivative_uniformity",
    "GroupNonUniform": "subgroup_uniformity",
    "CooperativeMatrixKHR": "subgroup_matrix_uniformity",
}


def from_spirv(spirv: bytes, path: str = "<spirv>") -> ir.Module:
    """Reads a SPIR-V module for Vulkan, in either byte order, or raises CompileError.

    `path` names it in messages, where the module has no debug information that gives lines of source.
    """
    sections = Sections(spirv, str(path))
    with Headroom(large=len(spirv) > LARGE_TEXT) as headroom, sections.blaming():
        _check_capabilities(sections)
        declarations = Declarations(sections, headroom)
        declarations.read()
        globals_ = declarations.globals
        for entry_point in sections.entry_points:
            sections.current = entry_point.instruction
            function_for(globals_, entry_point.function)
        while globals_.unread:
            id_ = globals_.unread.pop()
            read_body(FunctionScope(globals_, sections.functions[id_], globals_.functions[id_]))
        _build_helpers(globals_)
        settle_fences(globals_)
        _add_entry_points(declarations)
        _verify(sections, globals_.module)
    return globals_.module


def _check_capabilities(sections: Sections) -> None:
    known = set(_CAPABILITIES.split())
    if others := [name for name in sections.capabilities if name not in known]:
        sections.current = sections.capabilities[others[0]]
        noun = "capabilities" if others[1:] else "capability"
        can_be_bound = set(others).isdisjoint(_UNBINDABLE)
        advice = "; device.kernel(spirv_bytes) can still run a compute module as it is" * can_be_bound
        raise IRError(f"the IR has nothing for the {noun} {', '.join(others)}{advice}")
    nearest = [enumerant("FPRoundingMode", "RTE")]
    for id_, decorations in sections.decorations.items():
        if decorations.get("FPRoundingMode", nearest) != nearest:
            sections.current = None
            raise IRError(f"OpDecorate gives %{id_} an FPRoundingMode, but the IR rounds only to the nearest")


def _build_helpers(globals_: Globals) -> None:
    while globals_.unbuilt:
        globals_.unbuilt.pop()()


def _add_entry_points(declarations: Declarations) -> None:
    globals_, sections = declarations.globals, declarations.sections
    module = globals_.module
    shares = Counter(entry_point.function for entry_point in sections.entry_points)
    names: dict[str, int] = {}
    for entry_point in sections.entry_points:
        sections.current = entry_point.instruction
        function = globals_.functions[entry_point.function]
        if function.parameters or function.return_type is not VOID:
            raise IRError("its function must take nothing and return nothing")
        if shares[entry_point.function] > 1 or entry_point.function in globals_.called:
            function = _caller_of(module, function)
        # SPIR-V lets entry points of different stages share a name.
        function.name = unique_name(entry_point.name, names)
        _set_stage(declarations, entry_point, function)
        if len(sections.entry_points) > 1:
            used = root_values_used(module, callees_first([function]))
        else:  # Only what the one entry point reaches has been read, so no walk is needed.
            used = {inst for inst in module.root if inst.uses}
        mark_aliases(used)
        Interface(globals_, entry_point, function).connect(used)
    _build_helpers(globals_)
    _localize(globals_)
    declared = [*sections.capabilities, *[entry_point.model for entry_point in sections.entry_points]]
    module.relaxed_rules = {
        rule for cause, rule in _UNIFORMITY_RULES.items() if any(name.startswith(cause) for name in declared)
    }
    module.span = module.entry_points[0].span


def _caller_of(module: ir.Module, function: ir.Function) -> ir.Function:
    """An entry point of the IR has one stage, and nothing calls it."""
    caller = ir.Function(function.name)
    caller.span = function.span
    b = ir.Builder(caller.body, span=function.span)
    b.call(function)
    b.return_()
    module.functions.append(caller)
    return caller


def _set_stage(declarations: Declarations, entry_point: EntryPoint, function: ir.Function) -> None:
    sections = declarations.sections
    if entry_point.model not in STAGES:
        raise IRError(f"the IR has compute, vertex and fragment shaders, and no stage {entry_point.model}")
    function.stage = STAGES[entry_point.model]
    if function.stage == "compute":
        function.workgroup_size = workgroup_size(declarations, entry_point.function)
    modes = (
        [Attribute("NoContraction")]
        if any("NoContraction" in each for each in sections.decorations.values())
        else []
    )
    for name, instruction in sections.modes[entry_point.function]:
        if name in EXECUTION_MODES:
            modes.append(Attribute(name, tuple(instruction.operands[2:])))
        elif name not in _PLAIN_MODES.split():
            sections.current = instruction
            raise IRError(f"the IR has nothing for the execution mode {name}")
    function.modes = tuple(dict.fromkeys(modes))


def _localize(globals_: Globals) -> None:
    """Moves a private variable into the entry point that alone uses it, where passes can promote it."""
    for var in globals_.module.root:
        if not (isinstance(var, ir.Var) and var.type.space is Space.PRIVATE):
            continue
        if not var.uses:
            var.erase()
            continue
        pointers: list[ir.Instruction] = [var, *[user for user in var.users if isinstance(user, ir.Access)]]
        users = [user for pointer in pointers for user in pointer.users]
        function, *others = {user.function for user in {user.block: user for user in users}.values()}
        if function and function.stage and not others and all(map(_is_plain_use, users)):
            function.body.insert(var, function.body.first)
            var.span = function.span
            for pointer in pointers:
                assert isinstance(pointer.type, Pointer)
                pointer.type = Pointer(Space.FUNCTION, pointer.type.store, pointer.type.access)


def _is_plain_use(user: ir.Instruction) -> bool:
    return isinstance(user, ir.Load | ir.Store) or (
        isinstance(user, ir.Access) and isinstance(user.base, ir.Var)
    )


def _verify(sections: Sections, module: ir.Module) -> None:
    """The builder has checked each instruction. This finds what shows only in the whole."""
    try:
        verify_declarations(module)
    except IRError as error:
        span = error.span or module.span
        if span and span.source is sections.listing:
            sections.current = sections.binary.instructions[span.line - 1]
            raise
        raise CompileError.at(span, error.message) from None
