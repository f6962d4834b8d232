"""Entry points' inputs and outputs: the builtin values, and the rules that the resolver and the IR share.

A rule yields faults and raises nothing, so that each checker can show them at places of its own.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from shaderir.core.layout import size_of
from shaderir.core.types import (
    BOOL,
    F32,
    U32,
    VOID,
    AccessMode,
    Array,
    Attribute,
    Pointer,
    Scalar,
    Space,
    Struct,
    Texture,
    Type,
    Vector,
    scalar_of,
)

STAGES = ("compute", "vertex", "fragment")
IO_ATTRIBUTES = ("builtin", "location", "blend_src", "interpolate", "invariant")
MOST_CLIP_DISTANCES = 8
LOCATION_BYTES = 16

# A side is a stage with a direction.
COMPUTE_INPUT = "compute input"
VERTEX_INPUT, VERTEX_OUTPUT = "vertex input", "vertex output"
FRAGMENT_INPUT, FRAGMENT_OUTPUT = "fragment input", "fragment output"
INTERPOLATED_SIDES = (VERTEX_OUTPUT, FRAGMENT_INPUT)


class BuiltinValue(NamedTuple):
    types: tuple[Type, ...]
    sides: dict[str, str | None]  # Each with SPIR-V's name for the value, or None where a pass computes it.
    extension: str | None = None  # What WGSL must enable.
    feature: str | None = None  # The language feature that it belongs to.


_ID = Vector(U32, 3)
BUILTIN_VALUES = {
    "local_invocation_id": BuiltinValue((_ID,), {COMPUTE_INPUT: "LocalInvocationId"}),
    "global_invocation_id": BuiltinValue((_ID,), {COMPUTE_INPUT: "GlobalInvocationId"}),
    "workgroup_id": BuiltinValue((_ID,), {COMPUTE_INPUT: "WorkgroupId"}),
    "num_workgroups": BuiltinValue((_ID,), {COMPUTE_INPUT: "NumWorkgroups"}),
    "local_invocation_index": BuiltinValue((U32,), {COMPUTE_INPUT: "LocalInvocationIndex"}),
    "global_invocation_index": BuiltinValue((U32,), {COMPUTE_INPUT: None}, feature="linear_indexing"),
    "workgroup_index": BuiltinValue((U32,), {COMPUTE_INPUT: None}, feature="linear_indexing"),
    "subgroup_invocation_id": BuiltinValue(
        (U32,), dict.fromkeys([COMPUTE_INPUT, FRAGMENT_INPUT], "SubgroupLocalInvocationId"), "subgroups"
    ),
    "subgroup_size": BuiltinValue(
        (U32,), dict.fromkeys([COMPUTE_INPUT, FRAGMENT_INPUT], "SubgroupSize"), "subgroups"
    ),
    "subgroup_id": BuiltinValue((U32,), {COMPUTE_INPUT: "SubgroupId"}, "subgroups", "subgroup_id"),
    "num_subgroups": BuiltinValue((U32,), {COMPUTE_INPUT: "NumSubgroups"}, "subgroups", "subgroup_id"),
    "vertex_index": BuiltinValue((U32,), {VERTEX_INPUT: "VertexIndex"}),
    "instance_index": BuiltinValue((U32,), {VERTEX_INPUT: "InstanceIndex"}),
    "position": BuiltinValue((Vector(F32, 4),), {VERTEX_OUTPUT: "Position", FRAGMENT_INPUT: "FragCoord"}),
    "clip_distances": BuiltinValue(
        tuple(Array(F32, count) for count in range(1, MOST_CLIP_DISTANCES + 1)),
        {VERTEX_OUTPUT: "ClipDistance"},
        "clip_distances",
    ),
    "front_facing": BuiltinValue((BOOL,), {FRAGMENT_INPUT: "FrontFacing"}),
    "frag_depth": BuiltinValue((F32,), {FRAGMENT_OUTPUT: "FragDepth"}),
    "primitive_index": BuiltinValue((U32,), {FRAGMENT_INPUT: "PrimitiveId"}, "primitive_index"),
    "sample_index": BuiltinValue((U32,), {FRAGMENT_INPUT: "SampleId"}),
    "sample_mask": BuiltinValue((U32,), dict.fromkeys([FRAGMENT_INPUT, FRAGMENT_OUTPUT], "SampleMask")),
}
# The IR also has these, for modules from SPIR-V.
IR_BUILTIN_VALUES = BUILTIN_VALUES | {
    "point_size": BuiltinValue((F32,), {VERTEX_OUTPUT: "PointSize"}),
    "point_coord": BuiltinValue((Vector(F32, 2),), {FRAGMENT_INPUT: "PointCoord"}),
    "cull_distances": BuiltinValue(BUILTIN_VALUES["clip_distances"].types, {VERTEX_OUTPUT: "CullDistance"}),
    "base_vertex": BuiltinValue((U32,), {VERTEX_INPUT: "BaseVertex"}),
    "base_instance": BuiltinValue((U32,), {VERTEX_INPUT: "BaseInstance"}),
    "draw_index": BuiltinValue((U32,), {VERTEX_INPUT: "DrawIndex"}),
    "view_index": BuiltinValue((U32,), dict.fromkeys([VERTEX_INPUT, FRAGMENT_INPUT], "ViewIndex")),
    "sample_position": BuiltinValue((Vector(F32, 2),), {FRAGMENT_INPUT: "SamplePosition"}),
}
# Once passes have made variables of the inputs and outputs, they are Vulkan's, which differ in one place.
BUILTIN_VARIABLES = IR_BUILTIN_VALUES | {
    "sample_mask": BUILTIN_VALUES["sample_mask"]._replace(types=(Array(U32, 1),)),
}

# The modes that an entry point keeps from SPIR-V, with the widths of float that those for floats can name.
# NoContraction is a decoration there; here it applies to all float arithmetic.
EXECUTION_MODES: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("EarlyFragmentTests", "NoContraction"), ()),
    **dict.fromkeys(("DenormPreserve", "RoundingModeRTE", "SignedZeroInfNanPreserve"), (16, 32, 64)),
}

# The samplings of each type of interpolation. The first is the default.
SAMPLINGS = {
    "perspective": ("center", "centroid", "sample"),
    "linear": ("center", "centroid", "sample"),
    "flat": ("first", "either"),
}
# SPIR-V's decoration for each word of @interpolate that needs one.
INTERPOLATION_DECORATIONS = {
    "linear": "NoPerspective",
    "flat": "Flat",
    "centroid": "Centroid",
    "sample": "Sample",
}
DEPTH_MODES = {"less": "DepthLess", "greater": "DepthGreater"}  # With SPIR-V's execution modes.
FLAT = Attribute("interpolate", ("flat",))


class Declared(Protocol):
    """A parameter or a struct's member."""

    @property
    def name(self) -> str | None: ...
    @property
    def type(self) -> Type: ...
    @property
    def attributes(self) -> tuple[Attribute, ...]: ...


class Datum(NamedTuple):
    """One input or output. An entry point's plain result has no name."""

    name: str | None
    type: Type
    attributes: tuple[Attribute, ...]

    def arguments(self, attribute: str) -> tuple[int | str, ...] | None:
        """The attribute's arguments, or None if the datum does not have it."""
        return next((found.arguments for found in self.attributes if found.name == attribute), None)

    def _number(self, attribute: str) -> int | None:
        arguments = self.arguments(attribute)
        return int(arguments[0]) if arguments else None

    @property
    def builtin(self) -> str | None:
        arguments = self.arguments("builtin")
        return str(arguments[0]) if arguments else None

    @property
    def depth_mode(self) -> str | None:
        arguments = self.arguments("builtin") or ()
        return str(arguments[1]) if len(arguments) > 1 else None

    @property
    def location(self) -> int | None:
        return self._number("location")

    @property
    def blend_src(self) -> int | None:
        return self._number("blend_src")

    @property
    def invariant(self) -> bool:
        return self.arguments("invariant") is not None

    @property
    def interpolation(self) -> tuple[str, str]:
        """The type and the sampling, with WGSL's defaults."""
        kind, *sampling = map(str, self.arguments("interpolate") or ("perspective",))
        return kind, (*sampling, SAMPLINGS[kind][0])[0]

    @property
    def slot(self) -> str:
        """What no two inputs, and no two outputs, may share."""
        if self.location is None:
            return f"@builtin({self.builtin})"
        return f"@location({self.location})" + f" @blend_src({self.blend_src})" * (self.blend_src is not None)


def datum_of(declared: Declared) -> Datum:
    return Datum(declared.name, declared.type, declared.attributes)


def flattened(declared: Iterable[Declared]) -> list[Datum]:
    """The inputs or outputs one by one: a struct stands for its members."""
    data: list[Datum] = []
    for item in declared:
        if isinstance(item.type, Struct):
            data += map(datum_of, item.type.members)
        elif item.type is not VOID:
            data.append(datum_of(item))
    return data


class AttributeFault(NamedTuple):
    """`attribute` names the one at fault, and is None where the type is."""

    message: str
    attribute: str | None = None


def attribute_faults(
    datum: Datum,
    *,
    in_struct: bool,
    builtins: dict[str, BuiltinValue] = BUILTIN_VALUES,
    spell: Callable[[Type], str] = str,
) -> Iterator[AttributeFault]:
    """What must hold whichever stage uses the datum. Each attribute's own words must be known ones."""
    if datum.builtin and datum.type not in (types := builtins[datum.builtin].types):
        wanted = " to ".join(dict.fromkeys([spell(types[0]), spell(types[-1])]))
        yield AttributeFault(f"@builtin({datum.builtin}) must be {wanted}, not {spell(datum.type)}")
    if datum.depth_mode and datum.builtin != "frag_depth":
        yield AttributeFault(f"@builtin({datum.builtin}) takes no second argument", "builtin")
    if datum.location is None:
        for name in ("interpolate", "blend_src"):
            if datum.arguments(name) is not None:
                yield AttributeFault(f"@{name} needs a @location", name)
    elif not isinstance(datum.type, Scalar | Vector) or scalar_of(datum.type) is BOOL:
        yield AttributeFault(f"@location needs a number or a vector of numbers, not {spell(datum.type)}")
    elif size_of(datum.type) > LOCATION_BYTES:
        yield AttributeFault(
            f"@location needs a type of at most {LOCATION_BYTES} bytes, not {spell(datum.type)}"
        )
    if datum.blend_src is not None and not in_struct:
        yield AttributeFault("@blend_src belongs on a struct's member", "blend_src")
    if datum.blend_src not in (None, 0, 1):
        yield AttributeFault(f"@blend_src must be 0 or 1, not {datum.blend_src}", "blend_src")
    if datum.invariant and datum.builtin != "position":
        yield AttributeFault("@invariant needs @builtin(position)", "invariant")


class Fault(NamedTuple):
    """`position` and `earlier` count the data given to the rule. "{}" in the message stands for the datum."""

    position: int
    message: str
    earlier: int | None = None


def member_faults(members: Sequence[Datum]) -> Iterator[Fault]:
    """The rules for a struct's locations, which hold even if no entry point uses the struct."""
    located = {position: member for position, member in enumerate(members) if member.location is not None}
    seen: dict[tuple[int | None, int | None], int] = {}
    for position, member in located.items():
        earlier = seen.setdefault((member.location, member.blend_src), position)
        if earlier != position:
            yield Fault(position, f"the struct already has a member at {member.slot}", earlier)
    blended = [position for position, member in located.items() if member.blend_src is not None]
    if not blended:
        return
    if seen.keys() != {(0, 0), (0, 1)}:
        needed = "@location(0) @blend_src(0) and @location(0) @blend_src(1)"
        yield Fault(blended[-1], f"with @blend_src, a struct has exactly two locations: {needed}")
    elif members[blended[0]].type is not members[blended[-1]].type:
        yield Fault(blended[-1], "the two members with @blend_src must have the same type", blended[0])


def side_faults(
    side: str, data: Sequence[Datum], builtins: dict[str, BuiltinValue] = BUILTIN_VALUES
) -> Iterator[Fault]:
    """The rules for all the inputs, or all the outputs, of one entry point."""
    seen: dict[str, int] = {}
    for position, datum in enumerate(data):
        if message := _misplaced(side, datum, builtins):
            yield Fault(position, message)
        elif (earlier := seen.setdefault(datum.slot, position)) != position:
            yield Fault(position, f"{datum.slot} is used twice as a {side}", earlier)


def _misplaced(side: str, datum: Datum, builtins: dict[str, BuiltinValue]) -> str | None:
    if isinstance(datum.type, Struct):
        return "{} is a struct, but structs of inputs and outputs do not nest"
    if datum.builtin:
        if datum.location is not None:
            return "{} cannot have both @builtin and @location"
        sides = builtins[datum.builtin].sides
        return None if side in sides else f"{datum.slot} is a {' or '.join(sides)}, not a {side}"
    if datum.location is None:
        return f"{{}} is a {side}, so it needs @builtin" + " or @location" * (side != COMPUTE_INPUT)
    if side == COMPUTE_INPUT:
        return "a compute entry point takes only @builtin values, not @location"
    if datum.blend_src is not None and side != FRAGMENT_OUTPUT:
        return f"@blend_src is for fragment outputs, and {{}} is a {side}"
    if side in INTERPOLATED_SIDES and not can_interpolate(datum.type) and datum.interpolation[0] != "flat":
        scalar = scalar_of(datum.type)
        return f"an {'integer' if scalar and scalar.is_integer else scalar} {side} needs @interpolate(flat)"
    return None


def can_interpolate(type_: Type) -> bool:
    scalar = scalar_of(type_)
    return scalar is not None and scalar.is_float and scalar.bits <= 32


def variable_attributes(side: str, datum: Datum) -> tuple[Attribute, ...]:
    """The attributes of the Vulkan variable that holds the datum.

    WGSL ignores @interpolate and @invariant where they mean nothing, and Vulkan forbids them there. Vulkan
    also wants a fragment shader's integer builtins marked flat.
    """
    means_something = {
        "interpolate": side in INTERPOLATED_SIDES and not datum.builtin,
        "invariant": side == VERTEX_OUTPUT,
    }
    kept = tuple(attribute for attribute in datum.attributes if means_something.get(attribute.name, True))
    if side == FRAGMENT_INPUT and datum.builtin and U32 in IR_BUILTIN_VALUES[datum.builtin].types:
        return (*kept, FLAT)
    return kept


def result_fault(stage: str, outputs: Sequence[Datum]) -> str | None:
    """What is wrong with an entry point's outputs as a whole."""
    if stage == "compute" and outputs:
        return "a compute entry point cannot return a value"
    if stage == "vertex" and not any(output.builtin == "position" for output in outputs):
        return "a vertex entry point must return @builtin(position)"
    return None


def stages_barred_from(variable: Pointer) -> tuple[tuple[str, ...], str]:
    """The stages that cannot use a module's variable, and what a message calls such a variable."""
    match variable:
        case Pointer(Space.WORKGROUP):
            return ("vertex", "fragment"), "workgroup variable"
        case Pointer(Space.STORAGE, _, AccessMode.READ_WRITE):
            return ("vertex",), "read_write buffer"
        case Pointer(store=Texture(writable=True)):
            return ("vertex",), "writable texture"
    return (), "variable"


def subgroup_size_fault(size: int, workgroup_width: int | None) -> str | None:
    """For @subgroup_size. The workgroup's width counts only once the pipeline is made."""
    if size.bit_count() != 1:
        return f"@subgroup_size must be a power of two, not {size}"
    if workgroup_width is not None and workgroup_width % size:
        return f"the workgroup is {workgroup_width} wide, which is not a multiple of @subgroup_size({size})"
    return None
