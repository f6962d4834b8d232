"""What a runtime must know to run a module as it is. No function is translated, so any module will do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from shaderir import ir
from shaderir.core.diagnostics import CompileError
from shaderir.core.errors import did_you_mean
from shaderir.core.headroom import Headroom
from shaderir.core.layout import size_of
from shaderir.core.target import TARGETS
from shaderir.core.types import (
    BOOL,
    U8,
    U32,
    AccessMode,
    Array,
    Space,
    SubgroupMatrix,
    Type,
    is_constructible,
    parts_of,
)
from shaderir.host.shader import Shader
from shaderir.ir import IRError
from shaderir.ir.interface import interface_of
from shaderir.spirv_format.block_layout import needs_scalar_layout
from shaderir.spirv_read import arithmetic  # noqa: F401 (it registers the readers of OpSpecConstantOp)
from shaderir.spirv_read.binary import Instruction, layout_of
from shaderir.spirv_read.declarations import BUFFER_SPACES, Declarations, workgroup_size
from shaderir.spirv_read.scope import Place, ids_used
from shaderir.spirv_read.sections import STAGES, EntryPoint, Sections
from shaderir.spirv_read.types import Unreadable
from shaderir.transforms.prepare.substitute_overrides import substitute_overrides


def reflect(
    spirv: bytes,
    entry_point: str | None = None,
    overrides: Mapping[str, float] | None = None,
    *,
    path: str = "<spirv>",
) -> Shader:
    """Describes an entry point with these specialization constants, which are given by id or by name.

    The shader's `spirv` is the module itself, in this machine's byte order.
    """
    sections = Sections(spirv, str(path))
    chosen = _choose(sections, entry_point)
    with Headroom() as headroom, sections.blaming():
        return _describe(_LenientDeclarations(sections, headroom), chosen, overrides)


def _describe(
    declarations: _LenientDeclarations, chosen: EntryPoint, overrides: Mapping[str, float] | None
) -> Shader:
    sections = declarations.sections
    declarations.read()
    sections.current = chosen.instruction
    module, stub = declarations.globals.module, ir.Function(chosen.name)
    module.functions, stub.span = [stub], sections.span(chosen.instruction)
    stub.stage = STAGES.get(chosen.model, chosen.model.lower())
    if stub.stage == "compute":
        stub.workgroup_size = workgroup_size(declarations, chosen.function)
    declared, instructions = list(module.root), _reachable(sections, chosen.function)
    _keep_used_variables(declarations, instructions)
    # The stub holds whatever must be known after specialization, for the pass to fill in.
    b = ir.Builder(stub.body, span=stub.span)
    settings = {id_: b.let(None, override) for id_, override in declarations.constants.by_spec_id.items()}
    own = [b.let(None, ir.Constant.zero(type_)) for type_ in _local_types(declarations, instructions)]
    substitute_overrides(module, overrides=overrides)

    interface = interface_of(module, declared)
    counts = declarations.counts
    bindings = [replace(each, count=counts.get((each.group, each.binding), 1)) for each in interface.bindings]
    variables = [inst for inst in module.root if isinstance(inst, ir.Var)]
    private = [
        *[each.type for each in own],
        *[v.type.store for v in variables if v.type.space is Space.PRIVATE],
    ]
    buffers = [var.type.store for var in variables if var.type.space.host_shared]
    return Shader(
        **vars(replace(interface, bindings=tuple(bindings))),
        spirv=sections.binary.data,
        target=next(name for name, target in TARGETS.items() if target.spirv >= sections.binary.version),
        features=frozenset(["scalarBlockLayout"] if any(map(needs_scalar_layout, buffers)) else []),
        subgroup_matrices=frozenset(type_ for type_ in private if isinstance(type_, SubgroupMatrix)),
        private_memory=sum(size_of(type_) for type_ in private if not _holds_subgroup_matrices(type_)),
        specialization=tuple((id_, _bytes_of(setting.operand)) for id_, setting in settings.items()),
        capabilities=frozenset(sections.capabilities),
        # glslang imports some vendors' instruction sets without declaring the extension of that name.
        extensions=frozenset(
            [*sections.extensions, *(s for s in sections.instruction_sets.values() if s.startswith("SPV_"))]
        ),
    )


def _choose(sections: Sections, name: str | None) -> EntryPoint:
    """Without a name, or among several stages of one name, a compute entry point comes first."""
    named = [each for each in sections.entry_points if name in (None, each.name)]
    candidates = [each for each in named if each.model == "GLCompute"] or named
    if len(candidates) == 1:
        return candidates[0]
    names = [each.name for each in sections.entry_points]
    problem = "there are several entry points" if candidates else f"there is no entry point '{name}'"
    hint = ("" if candidates else did_you_mean(str(name), names)) or f"; choose one of {', '.join(names)}"
    raise CompileError.at(sections.span(sections.entry_points[0].instruction), problem + hint)


class _LenientDeclarations(Declarations):
    """Also takes arrays of descriptors, buffers of types that the IR lacks, and unknown instructions."""

    def __init__(self, sections: Sections, headroom: Headroom) -> None:
        super().__init__(sections, headroom)
        self.counts: dict[tuple[int | None, int | None], int] = {}  # 0 where the shader leaves it open.
        self.resources: set[int] = set()

    def other(self, instruction: Instruction) -> None:
        if layout_of(instruction.opcode)[:2] == ("t", "r"):
            id_ = instruction.operands[1]
            self.globals.unreadable[id_] = f"%{id_}, which comes from Op{instruction.opcode}"
            self.resources |= {id_} if "Variable" in instruction.opcode else set()

    def variable(self, id_: int, storage_class: str, pointee: int, initializer: list[int]) -> None:
        if storage_class not in (*BUFFER_SPACES, "UniformConstant"):
            super().variable(id_, storage_class, pointee, [])
            return
        self.resources.add(id_)
        if pointee in self.types.counts:
            count, decorations = self.types.counts[pointee], self.sections.decorations[id_]
            slot = (
                self.sections.number(decorations, "DescriptorSet") or 0,
                self.sections.number(decorations, "Binding"),
            )
            self.counts[slot] = count if isinstance(count, int) else 0
            (pointee,) = self.types.parts[pointee]
        if storage_class == "StorageBuffer" and isinstance(self.types[pointee], Unreadable):
            raw = self.bound(
                id_, Array(U8), Space.STORAGE, AccessMode.READ_WRITE, self.sections.names.get(pointee)
            )
            self.globals.places[id_] = Place(raw, raw.type.store)
        else:
            super().variable(id_, storage_class, pointee, [])


def _reachable(sections: Sections, entry: int) -> list[Instruction]:
    """The instructions of a function and of all that it refers to."""
    reached, found = {entry: None}, []
    pending = [entry]
    while pending:
        instructions = list(sections.functions[pending.pop()].instructions())
        found += instructions
        for opcode, operands, _ in instructions:
            if opcode == "FunctionCall" or opcode.startswith("CooperativeMatrix"):  # Some take callbacks.
                callees = [id_ for id_ in ids_used(opcode, operands) if id_ in sections.functions]
                pending += [id_ for id_ in dict.fromkeys(callees) if id_ not in reached]
                reached |= dict.fromkeys(callees)
    return found


def _keep_used_variables(declarations: _LenientDeclarations, instructions: list[Instruction]) -> None:
    globals_ = declarations.globals
    unused = {*globals_.places, *globals_.handles, *declarations.resources}
    for instruction in instructions:
        if unused.isdisjoint(instruction.operands):  # Nearly always, and far quicker than sorting operands.
            continue
        for id_ in unused.intersection(ids_used(instruction.opcode, instruction.operands)):
            unused.remove(id_)
            if id_ in declarations.resources and id_ in globals_.unreadable:
                declarations.sections.current = instruction
                raise IRError(f"nothing can be bound to {globals_.unreadable[id_]}")
    for id_ in unused:
        for var in [globals_.places[id_].root] if id_ in globals_.places else globals_.handles.get(id_, ()):
            if isinstance(var, ir.Var):
                var.erase()


def _local_types(declarations: Declarations, instructions: list[Instruction]) -> list[Type]:
    """The types of local variables, and each type of cooperative matrix that an instruction gives."""
    types = declarations.types
    variables = [
        types.pointer(operands[0]).pointee for opcode, operands, _ in instructions if opcode == "Variable"
    ]
    matrices = {operands[0] for opcode, operands, _ in instructions if opcode == "CooperativeMatrixLoadKHR"}
    return [
        type_
        for id_ in (*variables, *matrices)
        if isinstance(type_ := types[id_], Type) and is_constructible(type_)
    ]


def _holds_subgroup_matrices(type_: Type) -> bool:
    """A subgroup matrix is spread over the invocations, so it does not count as private memory."""
    return any(isinstance(part, SubgroupMatrix) for part in parts_of(type_))


def _bytes_of(value: ir.Value) -> bytes:
    assert isinstance(value, ir.Constant)
    data = np.asarray(value.data)
    return (data.astype(U32.dtype) if value.type is BOOL else data).tobytes()
