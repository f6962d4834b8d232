"""Reads types, struct declarations, attributes and constants."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from shaderir.core import constants
from shaderir.core.diagnostics import Source, Span
from shaderir.core.errors import did_you_mean
from shaderir.core.headroom import Headroom
from shaderir.core.texel_formats import STORAGE_FORMATS
from shaderir.core.traits import Traits
from shaderir.core.types import (
    BOOL,
    SAMPLERS,
    SCALARS,
    SUFFIXED,
    TEXTURES,
    AccessMode,
    Array,
    Atomic,
    Attribute,
    Matrix,
    Member,
    Pointer,
    Scalar,
    Space,
    Struct,
    SubgroupMatrix,
    Texture,
    TextureKind,
    Type,
    Vector,
    element_count,
    element_type,
    is_constructible,
    scalar_of,
)
from shaderir.ir.reader.cursor import Cursor, quote
from shaderir.ir.type_validity import MAX_DEPTH, TOO_DEEP, check_type
from shaderir.ir.values import Constant, IRError

U32_MAX = 2**32 - 1

_VECTORS = {f"vec{size}": size for size in (2, 3, 4)}
_MATRICES = {f"mat{columns}x{rows}": (columns, rows) for columns in (2, 3, 4) for rows in (2, 3, 4)}
_ROLES = {f"subgroup_matrix_{role}": role for role in ("left", "right", "result")}
_SPACES = {space.value: space for space in Space}
_ACCESS_MODES = {mode.value: mode for mode in AccessMode}
_PLAIN_HANDLES: dict[str, Type] = {
    **SAMPLERS,
    **{name: texture for name, texture in TEXTURES.items() if str(texture) == name},
}
_TYPE_WORDS = {
    *TEXTURES,
    *SAMPLERS,
    *SCALARS,
    *_VECTORS,
    *_MATRICES,
    *_ROLES,
    "array",
    "atomic",
    "ptr",
    "laid_out",
}
_NUMBER = re.compile(r"-?[0-9]{1,20}l?[iu]|-?[0-9]+(\.[0-9]*)?(e[-+]?[0-9]+)?(l?f|h)")
_BITS = re.compile(r"0x[0-9a-fA-F]{1,16}")


class TypeReader(Cursor):
    def __init__(self, source: Source, headroom: Headroom) -> None:
        super().__init__(source)
        self.headroom = headroom
        self.depth = 0  # Of the blocks around the cursor.
        self.deepest_type = 0
        self.structs: dict[str, Struct] = {}
        self.traits = Traits()  # Has the depth of each type that was checked.
        self.literals = {"true": Constant.of(BOOL, True), "false": Constant.of(BOOL, False)}

    def reach_type_depth(self, depth: int) -> None:
        """Makes room to recurse through the open blocks, and in them through the deepest type so far."""
        self.deepest_type = max(self.deepest_type, depth)
        self.headroom.deepen(self.depth + self.deepest_type)

    def choice(self, what: str, known: Mapping[str, Any]) -> Any:
        if self.token not in known:
            raise self.expected(what, did_you_mean(self.token, known))
        return known[self.take()]

    def at_type(self) -> bool:
        return self.token in _TYPE_WORDS or self.token.startswith("$")

    def type(self, depth: int = 0) -> Type:
        if self.token in SCALARS:
            return SCALARS[self.take()]
        if self.token in _PLAIN_HANDLES:
            return _PLAIN_HANDLES[self.take()]
        if self.token.startswith("$"):
            struct: Struct = self.choice("a struct that is declared above", self.structs)
            return struct
        if self.token not in _TYPE_WORDS:
            raise self.expected("a type", did_you_mean(self.token, _TYPE_WORDS))
        if depth > MAX_DEPTH:
            raise self.error(TOO_DEEP)
        self.reach_type_depth(depth)
        start = self.index
        laid_out = self.accept("laid_out")
        if laid_out and self.token != "array":
            raise self.expected("'array'")
        word = self.take()
        self.expect("<")
        made = self.instance(word, laid_out, depth + 1)
        self.expect(">")
        if made not in self.traits.depths:
            self.admit(made, start)
        return made

    def instance(self, word: str, laid_out: bool, depth: int) -> Type:
        """What is between the angle brackets."""
        if word == "array":
            stored = self.type(depth)
            count, given = self.count() if self.accept(",") else None, self.attributes()
            stride, matrix = self.setting(given, "stride", int), self.setting(given, "matrix", str)
            if given:
                raise self.error(f"an array takes no '@{next(iter(given))}'", self.tokens.index("@"))
            return Array(stored, count, laid_out, stride, matrix)
        if word == "ptr":
            space: Space = self.choice("an address space", _SPACES)
            self.expect(",")
            stored = self.type(depth)
            mode = self.choice("an access mode", _ACCESS_MODES) if self.accept(",") else space.default_access
            return Pointer(space, stored, mode)
        if word in TEXTURES:
            return self.texture(TEXTURES[word])
        element: Scalar = self.choice("a scalar type", SCALARS)
        if word in _VECTORS:
            return Vector(element, _VECTORS[word])
        if word in _MATRICES:
            return Matrix(element, *_MATRICES[word])
        if word == "atomic":
            return Atomic(element)
        self.expect(",")
        columns = self.count()
        self.expect(",")
        return SubgroupMatrix.of(_ROLES[word], element, columns, self.count())

    def texture(self, plain: Texture) -> Texture:
        """A storage texture has a format or, where it takes that of the bound texture, only a scalar type."""
        if plain.kind is TextureKind.STORAGE and self.token not in ("f32", "i32", "u32"):
            format_ = self.choice("a texel format", STORAGE_FORMATS)
            made = replace(plain, element=format_.element, format=format_.name)
        else:
            made = replace(plain, element=self.choice("a scalar type", SCALARS))
        if plain.kind is not TextureKind.STORAGE:
            return made
        self.expect(",")
        return replace(made, access=self.choice("an access mode", _ACCESS_MODES))

    def count(self) -> int | str:
        """A positive number, or the override that gives it."""
        return self.name("%") if self.token.startswith("%") else self.integer(1, U32_MAX)

    def admit(self, made: Type, start: int | Span) -> None:
        try:
            check_type(made, self.traits)
        except IRError as error:
            raise self.error(error.message, start) from None
        self.reach_type_depth(self.traits.depth(made))

    def struct(self) -> None:
        laid_out = self.accept("laid_out")
        self.expect("struct")
        spelling, head = self.token, self.span()
        if spelling in self.structs:
            raise self.error(f"{quote(spelling)} is declared twice")
        name = self.name("$")
        self.expect("{")
        members = []
        while self.next_line() and self.token != "}":
            members.append(self.member())
        self.structs[spelling] = Struct(name, tuple(members), laid_out)
        self.expect("}")
        self.admit(self.structs[spelling], head)

    def member(self) -> Member:
        name = self.name()
        self.expect(":")
        type_, attributes = self.type(), self.attributes()
        align, size, offset = (self.setting(attributes, key, int) for key in ("align", "size", "offset"))
        return Member(name, type_, align, size, tuple(attributes.values()), offset)

    def attributes(self) -> dict[str, Attribute]:
        found = {}
        while self.accept("@"):
            if self.token in found:
                raise self.error(f"'@{self.token}' is given twice")
            name = self.name()
            found[name] = Attribute(name, tuple(self.enclosed(self.argument)) if self.token == "(" else ())
        return found

    def argument(self) -> int | str:
        return self.integer(0, U32_MAX) if self.token[:1].isdigit() else self.name()

    def setting(self, attributes: dict[str, Attribute], name: str, kind: Any) -> Any:
        """Takes an attribute with one argument out of `attributes`."""
        match attributes.pop(name, None):
            case None:
                return None
            case Attribute(arguments=[only]) if isinstance(only, kind):
                return only
        raise self.error(f"'@{name}' takes one {'number' if kind is int else 'name'}", self.tokens.index("@"))

    def constant(self, expected: Type | None = None) -> Constant:
        start = self.index
        if self.token in self.literals:
            made = self.literals[self.take()]
        elif self.at_type():
            made = self.composite(expected)
        else:
            made = self.number()
        if expected is not None and made.type is not expected:
            raise self.error(f"expected a constant of type {expected}, found one of {made.type}", start)
        return made

    def number(self) -> Constant:
        token = self.token
        if not _NUMBER.fullmatch(token):
            numeric = token.lstrip("-")[:1].isdigit()
            raise self.expected(
                "a value", "; a number ends in i, u, f, h, li, lu or lf, as 1u and 0.5f do" * numeric
            )
        digits = token.rstrip("liufh")
        type_ = SUFFIXED[token.removeprefix(digits)]
        try:
            with np.errstate(all="ignore"):
                data = np.array(float(digits) if type_.is_float else int(digits), type_.dtype)
            if not np.isfinite(data):
                raise OverflowError
        except OverflowError:
            raise self.error(f"{quote(token)} is out of {type_}'s range") from None
        self.literals[self.take()] = made = Constant(type_, data)
        return made

    def composite(self, expected: Type | None) -> Constant:
        start = self.index
        type_ = self.type()
        if not is_constructible(type_):
            raise self.error(f"there are no constants of type {type_}", start)
        self.expect("(")
        if self.token == ")" or (expected is not None and type_ is not expected):
            self.accept(")")
            return Constant.zero(type_)
        scalar = scalar_of(type_)
        data: constants.Data
        if isinstance(type_, Scalar) and type_.is_integer:
            data = constants.numeric(type_, self.integer(type_.min, type_.max))
        elif isinstance(type_, Scalar):
            data = self.bits(type_)
        elif isinstance(type_, Vector):
            parts = [part.data for part in self.separated(lambda: self.constant(scalar))]
            if len(parts) not in (1, type_.size):
                raise self.error(f"{type_} takes 1 or {type_.size} components, not {len(parts)}", start)
            data = constants.compose(type_, parts * (type_.size // len(parts)))
        elif isinstance(type_, SubgroupMatrix) or (scalar and self.token not in _VECTORS):
            data = constants.numeric(type_, np.asarray(self.constant(scalar).data))
        else:
            elements = []
            for index in range(element_count(type_) or 0):
                if index:
                    self.expect(",")
                elements.append(self.constant(element_type(type_, index)).data)
            data = constants.compose(type_, elements)
        self.expect(")")
        return Constant(type_, data)

    def bits(self, type_: Scalar) -> constants.Data:
        """A float by its bits, which is how infinities and NaNs are written."""
        width = type_.dtype.itemsize
        if not (type_.is_float and _BITS.fullmatch(self.token) and int(self.token, 16) < 256**width):
            raise self.expected("the bits of a float, as in f32(0x7f800000)")
        return np.array(int(self.take(), 16), f"<u{width}").view(type_.dtype)
