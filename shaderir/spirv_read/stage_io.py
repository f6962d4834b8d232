"""Inputs and outputs. In SPIR-V they are variables; in the IR, an entry point's parameters and result."""

from collections.abc import Iterator
from typing import NamedTuple

from shaderir import ir
from shaderir.core.stage_io import (
    BUILTIN_VARIABLES,
    DEPTH_MODES,
    INTERPOLATION_DECORATIONS,
    can_interpolate,
)
from shaderir.core.types import (
    F32,
    U32,
    Array,
    Attribute,
    Matrix,
    Member,
    Space,
    Struct,
    Type,
    Vector,
    element_count,
    element_type,
)
from shaderir.ir import Builder, IRError, Op, Value
from shaderir.ir.instructions import constant_index
from shaderir.spirv_format.grammar import enumerant, name_of
from shaderir.spirv_read.scope import Globals, Port, Scope
from shaderir.spirv_read.sections import Decorations, EntryPoint, unique_name

BALLOT = Vector(U32, 4)
_MOST_LOCATIONS = 1024
# For each mask: the lane where it starts, and the one before which it ends. A number is added to the
# invocation's own lane; None stands for that end of the subgroup.
_MASKS = {
    "SubgroupEqMask": (0, 1),
    "SubgroupGeMask": (0, None),
    "SubgroupGtMask": (1, None),
    "SubgroupLeMask": (None, 1),
    "SubgroupLtMask": (None, 0),
}


class _Leaf(NamedTuple):
    """One builtin or location: a variable, or the part of it at `path`."""

    var: ir.Var
    path: tuple[int, ...]
    name: str
    type: Type
    decorations: Decorations


def builtin_input(s: Scope, builtin: str) -> Value:
    """A u32 builtin that reading an instruction needs, whether or not the module declares it."""
    number = enumerant("BuiltIn", builtin)
    ports = s.globals.ports
    if -number not in ports:
        var = Builder(s.globals.module.root, span=s.b.span).var(U32, name=builtin, space=Space.PRIVATE)
        ports[-number] = Port(var, False, {"BuiltIn": [number]})
    return s.b.load(ports[-number].var)


def lanes_below(b: Builder, end: Value) -> Value:
    """The ballot of all lanes before `end`."""
    ends, starts = b.splat(end, BALLOT), b.constant(BALLOT, (0, 32, 64, 96))
    counts = b.binary(Op.SUB, ends, b.builtin("min", ends, starts))
    partial = b.binary(Op.SUB, b.binary(Op.SHL, b.constant(BALLOT, 1), counts), 1)
    return b.select(b.binary(Op.GE, counts, 32), U32.max, partial)


class Interface:
    """Gives one entry point its inputs and outputs."""

    def __init__(self, globals_: Globals, entry_point: EntryPoint, function: ir.Function) -> None:
        self.globals, self.sections, self.function = globals_, globals_.sections, function
        self.entry_point = entry_point
        self.b = Builder(function.body, function.body.first, function.span)
        self.builtins: dict[str, ir.Parameter] = {}

    def connect(self, used: set[ir.Instruction]) -> None:
        """A listed location counts, as another stage may expect it. A builtin counts only if it is used."""
        listed = set(self.entry_point.interface)
        outputs: list[_Leaf] = []
        for id_, port in self.globals.ports.items():
            if port.var in used or id_ in listed:
                for leaf in self._leaves(port):
                    if "BuiltIn" in leaf.decorations and not (port.var in used and _users(leaf)):
                        continue
                    if not port.is_output:
                        self._fill(leaf)
                    elif not (self._builtin_name(leaf) == "PointSize" and _is_always_one(leaf)):
                        outputs.append(leaf)
        self._return(outputs)

    def _leaves(self, port: Port) -> Iterator[_Leaf]:
        """Matrices, arrays and blocks take one location for each vector in them."""
        whole = _Leaf(port.var, (), port.var.name or "", port.var.type.store, port.decorations)
        pending, location = [(whole, port.type_id)], None
        for _ in range(_MOST_LOCATIONS):
            if not pending:
                return
            leaf, type_id = pending.pop()
            if "Location" in leaf.decorations:
                location = self.sections.number(leaf.decorations, "Location")
            if "BuiltIn" in leaf.decorations:
                yield leaf
            elif isinstance(leaf.type, Struct | Array | Matrix):
                pending += reversed(list(self._parts(leaf, type_id)))
            elif location is None:
                raise IRError(f"'{leaf.name}' has neither a Location nor a BuiltIn")
            else:
                yield leaf._replace(decorations=leaf.decorations | {"Location": [location]})
                location += 1
        raise IRError(f"'{whole.name}' takes too many locations")

    def _parts(self, leaf: _Leaf, type_id: int) -> Iterator[tuple[_Leaf, int]]:
        inherited = {name: operands for name, operands in leaf.decorations.items() if name != "Location"}
        part_ids = self.globals.types.parts.get(type_id, [0])
        count = element_count(leaf.type)
        if count is None or count > _MOST_LOCATIONS:
            raise IRError(f"'{leaf.name}' needs a fixed and smaller size")
        for index in range(count):
            name, decorations, part_id = f"{leaf.name}_{index}", inherited, part_ids[0]
            if isinstance(leaf.type, Struct):
                name, part_id = leaf.type.members[index].name, part_ids[index]
                decorations = inherited | self.sections.member_decorations[type_id, index]
            yield (
                _Leaf(leaf.var, (*leaf.path, index), name, element_type(leaf.type, index), decorations),
                part_id,
            )

    def _builtin_name(self, leaf: _Leaf) -> str | None:
        number = self.sections.number(leaf.decorations, "BuiltIn")
        return None if number is None else name_of("BuiltIn", number)

    def _ours(self, builtin: str, direction: str) -> str:
        side = f"{self.function.stage} {direction}"
        for name, value in BUILTIN_VARIABLES.items():
            if value.sides.get(side) == builtin:
                return name
        raise IRError(f"the IR has no {side} {builtin}")

    def _parameter(self, builtin: str) -> Value:
        name = self._ours(builtin, "input")
        if name not in self.builtins:
            type_ = U32 if name == "sample_mask" else BUILTIN_VARIABLES[name].types[0]
            parameter = ir.Parameter(type_, name, (Attribute("builtin", (name,)),))
            self.builtins[name] = self.function.body.add_parameter(parameter)
        return self.builtins[name]

    def _mask(self, start: int | None, stop: int | None) -> Value:
        b, lane = self.b, self._parameter("SubgroupLocalInvocationId")
        mask = lanes_below(
            b, self._parameter("SubgroupSize") if stop is None else b.binary(Op.ADD, lane, stop)
        )
        if start is None:
            return mask
        return b.binary(Op.AND, mask, b.unary(Op.COMPLEMENT, lanes_below(b, b.binary(Op.ADD, lane, start))))

    def _fill(self, leaf: _Leaf) -> None:
        b, builtin = self.b, self._builtin_name(leaf)
        value: Value
        if builtin is None:
            parameter = ir.Parameter(leaf.type, leaf.name or None, self._located(leaf, "fragment"))
            value = self.function.body.add_parameter(parameter)
        else:
            value = self._mask(*_MASKS[builtin]) if builtin in _MASKS else self._parameter(builtin)
            leaf = _first_word(leaf) if builtin == "SampleMask" else leaf
        b.store(_pointer(b, leaf), b.bitcast(leaf.type, value))

    def _located(self, leaf: _Leaf, interpolating_stage: str) -> tuple[Attribute, ...]:
        decorations = leaf.decorations
        if self.sections.number(decorations, "Component"):
            raise IRError(f"'{leaf.name}' has a Component, but in the IR a location holds one value")
        attributes = [Attribute("location", (decorations["Location"][0],))]
        words = [word for word, name in INTERPOLATION_DECORATIONS.items() if name in decorations]
        if self.function.stage != interpolating_stage:
            words = []
        elif "flat" in words or not can_interpolate(leaf.type):
            words = ["flat"]
        elif words and "linear" not in words:
            words.insert(0, "perspective")
        return (*attributes, Attribute("interpolate", tuple(words))) if words else tuple(attributes)

    def _member(self, leaf: _Leaf, blends: bool) -> Member:
        builtin = self._builtin_name(leaf)
        if builtin is None:
            attributes = self._located(leaf, "vertex")
            if blends:
                attributes += (
                    Attribute("blend_src", (self.sections.number(leaf.decorations, "Index") or 0,)),
                )
            return Member(leaf.name or "output", leaf.type, attributes=attributes)
        name = self._ours(builtin, "output")
        modes = dict(self.sections.modes[self.entry_point.function]) if name == "frag_depth" else {}
        limit = [word for word, mode in DEPTH_MODES.items() if mode in modes]
        attributes = (Attribute("builtin", (name, *limit)),)
        if name == "position" and "Invariant" in leaf.decorations:
            attributes += (Attribute("invariant"),)
        return Member(name, U32 if name == "sample_mask" else leaf.type, attributes=attributes)

    def _return(self, outputs: list[_Leaf]) -> None:
        function = self.function
        if function.stage == "vertex" and all(self._builtin_name(leaf) != "Position" for leaf in outputs):
            outputs.append(self._unwritten_position())
        if not outputs:
            return
        blends = any(self.sections.number(leaf.decorations, "Index") for leaf in outputs)
        taken: dict[str, int] = {}
        members = [self._member(leaf, blends) for leaf in outputs]
        members = [member._replace(name=unique_name(member.name, taken)) for member in members]
        function.return_type = result = Struct("Outputs", tuple(members))
        outputs = [
            _first_word(leaf) if self._builtin_name(leaf) == "SampleMask" else leaf for leaf in outputs
        ]

        def gather(b: Builder) -> Value:
            values = [b.load(_pointer(b, leaf)) for leaf in outputs]
            return b.construct(
                result, [b.bitcast(m.type, value) for m, value in zip(members, values, strict=True)]
            )

        ends = [inst for inst in function.walk() if isinstance(inst, ir.Return)]
        # Several returns share one helper, or the size would be their number times that of the outputs.
        helper = self.globals.helper(f"{function.name}_outputs", [], result, gather) if ends[1:] else None
        for end in ends:
            b = Builder.before(end)
            end.set_operands([b.call(helper) if helper else gather(b)])

    def _unwritten_position(self) -> _Leaf:
        """SPIR-V lets a vertex shader leave it undefined, but the IR wants it returned."""
        root = Builder(self.globals.module.root, span=self.function.span)
        var = root.var(Vector(F32, 4), name="position", space=Space.PRIVATE)
        return _Leaf(var, (), "position", var.type.store, {"BuiltIn": [enumerant("BuiltIn", "Position")]})


def _users(leaf: _Leaf) -> list[ir.Instruction]:
    """The instructions that may touch the leaf. glslang declares all of gl_PerVertex, used or not."""
    if not leaf.path:
        return leaf.var.users
    found = []
    for user in leaf.var.users:
        index = constant_index(user.operands[1]) if isinstance(user, ir.Access) else None
        if index in (None, leaf.path[0]):
            found += [user] if index is None else user.users
    return found


def _is_always_one(leaf: _Leaf) -> bool:
    """A point size of 1 is what an entry point without that output has, and so WGSL can express it."""
    return all(isinstance(user, ir.Store) and user.value == ir.Constant.of(F32, 1) for user in _users(leaf))


def _first_word(leaf: _Leaf) -> _Leaf:
    if not isinstance(leaf.type, Array):
        raise IRError(f"SampleMask is an array, not {leaf.type}")
    return leaf._replace(path=(*leaf.path, 0), type=leaf.type.element)


def _pointer(b: Builder, leaf: _Leaf) -> Value:
    return b.access(leaf.var, *leaf.path) if leaf.path else leaf.var
