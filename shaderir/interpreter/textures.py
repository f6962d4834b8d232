"""The texture functions, and SPIR-V's image instructions, which only group their operands otherwise."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from shaderir import ir
from shaderir.core.diagnostics import Diagnostic
from shaderir.core.layout import size_of
from shaderir.core.types import U32, VOID, Texture, Vector
from shaderir.host.faults import Kind
from shaderir.host.textures import CUBE_FACES
from shaderir.interpreter import doubts
from shaderir.interpreter.images import Image, spell_texel
from shaderir.interpreter.lanes import Doubted, Lanes, doubted, marks_of, plain
from shaderir.interpreter.machine import Machine
from shaderir.interpreter.memory import cells_of
from shaderir.interpreter.sampling import Lookup
from shaderir.interpreter.translation import Step, Translator, translates
from shaderir.ir.texture_calls import named_arguments, texture_of

Arguments: TypeAlias = dict[str, Any]
# A texture function gives a row of components for each lane. A narrower result takes the first ones.
Function: TypeAlias = Callable[[Machine, ir.Builtin, Texture, Arguments], Lanes]
_CELL = size_of(U32)  # Of a texel in a `TexelHistory`.


def _implements(*names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        translates(*names)(partial(_step, function))
        return function

    return register


def _step(function: Function, t: Translator, inst: ir.Builtin) -> Step:
    texture, names = texture_of(inst), list(named_arguments(inst))
    assert texture is not None
    kept = slice(inst.type.size) if isinstance(inst.type, Vector) else 0

    def compute(m: Machine, *operands: Any) -> Lanes:
        result = function(m, inst, texture, _arguments(m, texture, dict(zip(names, operands, strict=True))))
        return None if inst.type is VOID else _components(result, kept)

    def store_flow(m: Machine, _: ir.Instruction, store: doubts.Compute, operands: Sequence[Lanes]) -> Lanes:
        """A value does not matter in the lanes whose store is skipped."""
        given = dict(zip(names, operands, strict=True))
        address = _Address(m, inst, _arguments(m, texture, {name: plain(one) for name, one in given.items()}))
        value = given["value"]
        given["value"] = doubted(plain(value), marks_of(value) * ~address.outside[:, None])
        return doubts.mixed(m, inst, store, list(given.values()))

    return t.computing(inst, compute, store_flow if function is _store else doubts.mixed)


def _components(value: Lanes, kept: slice | int) -> Lanes:
    return (
        doubted(value.value[:, kept], value.marks[:, kept]) if isinstance(value, Doubted) else value[:, kept]
    )


def _arguments(m: Machine, texture: Texture, given: Arguments) -> Arguments:
    """In one form: every number has an entry for each lane, and `coords` a column for each axis."""
    arguments = {"level": np.zeros(1, np.uint32), "array_index": np.zeros(1, np.uint32), **given}
    for name, value in arguments.items():
        if name not in ("t", "s"):
            arguments[name] = np.broadcast_to(value, (len(m.lanes), *value.shape[1:]))
    if (coords := arguments.get("coordinate", arguments.get("coords"))) is not None:
        coords = coords.reshape(len(m.lanes), -1)
        arguments["coords"] = coords[:, : texture.axes]
        if coords.shape[1] > texture.axes:
            arguments["array_index"] = coords[:, -1]
    return arguments


def _layers(image: Image, texture: Texture) -> int:
    return image.layout.layers // (CUBE_FACES if texture.is_cube else 1)


def _count(number: int) -> Lanes:
    return np.array([[number]], np.uint32)


_implements("textureNumLayers")(lambda m, inst, texture, given: _count(_layers(given["t"], texture)))
_implements("textureNumLevels")(lambda m, inst, texture, given: _count(given["t"].layout.levels))
_implements("textureNumSamples")(lambda m, inst, texture, given: _count(given["t"].layout.samples))


class _Address:
    """A texel's address in each lane. A part that is out of range is clamped, as the bounds pass has it."""

    def __init__(self, m: Machine, inst: ir.Builtin, arguments: Arguments) -> None:
        self.m, self.inst = m, inst
        self.image: Image = arguments["t"]
        self.parts: list[tuple[str, Lanes, Lanes]] = []  # The name, the values and the limits of each.
        self.outside = np.zeros(len(m.lanes), bool)
        layout = self.image.layout
        self.level = self._clamp("level", arguments["level"][:, None], layout.levels)[:, 0]
        if "coords" in arguments:
            layer = self._clamp("layer", arguments["array_index"][:, None], layout.layers)[:, 0]
            coords = arguments["coords"]
            coords = self._clamp("texel", coords, self.image.extents[self.level, : coords.shape[1]])
            self.index = self.image.index(self.level, layer, coords)
        if "sample_index" in arguments:
            self._clamp("sample", arguments["sample_index"][:, None], layout.samples)

    def _clamp(self, name: str, values: Lanes, limits: Lanes) -> Lanes:
        clamped = np.clip(values.astype(np.int64), 0, limits - 1)
        self.outside |= (clamped != values).any(axis=1)
        self.parts.append((name, values, np.broadcast_to(limits, values.shape)))
        return clamped

    def doubt(self, value: Lanes) -> Lanes:
        """The value that was read, with marks in the lanes where it came from out of range."""
        if "bounds" in self.m.checks and (flags := self.outside & self.m.mask).any():
            return doubted(value, doubts.suspect(self.m, "bounds", self.inst, flags, self.report))
        return value

    def report(self, lane: int, *notes: Diagnostic, kind: Kind = "bounds") -> None:
        name, values, limits = next(
            (name, values[lane], limits[lane])
            for name, values, limits in self.parts
            if ((values[lane] < 0) | (values[lane] >= limits[lane])).any()
        )
        extent = f"it has {limits[0]} {name}{'s' * int(limits[0] > 1)}"
        if name == "texel":
            where = f"level {self.level[lane]}" if self.level[lane] else "it"
            extent = f"{where} has size {'×'.join(map(str, limits))}"
        message = f"{name} {spell_texel(values)} is out of range for '{self.image.name}': {extent}"
        self.m.fail(kind, self.inst, lane, message, self.image.name, *notes)


@_implements("textureDimensions", "__ImageQuerySize", "__ImageQuerySizeLod")
def _size(m: Machine, inst: ir.Builtin, texture: Texture, arguments: Arguments) -> Lanes:
    address = _Address(m, inst, arguments)
    size = address.image.extents[address.level].astype(np.uint32)
    if texture.arrayed:
        size[:, 2] = _layers(address.image, texture)
    return address.doubt(size)


@_implements("textureLoad", "__ImageFetch", "__ImageRead")
def _load(m: Machine, inst: ir.Builtin, texture: Texture, arguments: Arguments) -> Lanes:
    address = _Address(m, inst, arguments)
    value = address.doubt(address.image.read(address.index))
    if address.image.history and "race" in m.checks:
        value = address.image.history.load(m, inst, U32, address.index * _CELL, value)
    return value


@_implements("textureStore", "__ImageWrite")
def _store(m: Machine, inst: ir.Builtin, texture: Texture, arguments: Arguments) -> None:
    address = _Address(m, inst, arguments)
    image = address.image
    if "skipped" in m.checks and (lane := m.first(address.outside)) is not None:
        address.report(lane, kind="skipped")
    storing = m.mask & ~address.outside  # WGSL defines a store that is out of range to do nothing.
    if image.history and "race" in m.checks and storing.any():
        stamps = m.stamps[image.history.space][storing]
        image.history.record(m, inst, cells_of(U32), address.index[storing] * _CELL, stamps, True)
    if observer := m.dispatch.observer:
        size = image.layout.format.texel_bytes
        observer(m, inst, image.memory, m.lanes[storing], address.index[storing, None] * size, size, True)
    image.write(address.index[storing], arguments["value"][storing])


def _lookup(texture: Texture, arguments: Arguments) -> Lookup:
    return Lookup(
        arguments["t"],
        arguments["s"],
        texture.is_cube,
        arguments["coords"],
        arguments["array_index"],
        arguments.get("offset", 0),
        arguments.get("depth_ref"),
    )


@_implements("textureGather", "textureGatherCompare", "__ImageGather", "__ImageDrefGather")
def _gather(m: Machine, inst: ir.Builtin, texture: Texture, arguments: Arguments) -> Lanes:
    return _lookup(texture, arguments).gather(
        int(arguments["component"][0]) if "component" in arguments else 0
    )


@_implements(
    "textureSampleLevel",
    "textureSampleGrad",
    "textureSampleCompareLevel",
    "__ImageSampleExplicitLod",
    "__ImageSampleDrefExplicitLod",
)
def _sample(m: Machine, inst: ir.Builtin, texture: Texture, arguments: Arguments) -> Lanes:
    lookup = _lookup(texture, arguments)
    if "ddx" in arguments:
        return lookup.sample(lookup.level_from(arguments["ddx"], arguments["ddy"]))
    return lookup.sample(arguments["level"].astype(np.float64))


@_implements("textureSampleBaseClampToEdge")
def _sample_base(m: Machine, inst: ir.Builtin, texture: Texture, arguments: Arguments) -> Lanes:
    half_texel = (0.5 / arguments["t"].extents[0, :2]).astype(np.float32)
    arguments["coords"] = np.clip(arguments["coords"], half_texel, 1 - half_texel)
    return _sample(m, inst, texture, arguments)
