"""Spells types and constants, and collects the declarations and directives that they need."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderir.core import constants
from shaderir.core.stage_io import BUILTIN_VALUES
from shaderir.core.texel_formats import STORAGE_FORMATS
from shaderir.core.types import (
    EXTENSION_OF,
    F16,
    F32,
    F64,
    I32,
    I64,
    U32,
    AccessMode,
    Array,
    Atomic,
    Attribute,
    Matrix,
    Pointer,
    Scalar,
    Space,
    Struct,
    SubgroupMatrix,
    Texture,
    TextureKind,
    Type,
    Vector,
    scalar_of,
)
from shaderir.ir import Constant
from shaderir.ir.printer import SUFFIXES, scalar_literal
from shaderir.wgsl_emit import syntax
from shaderir.wgsl_emit.names import Names
from shaderir.wgsl_emit.statements import INDENT
from shaderir.wgsl_emit.syntax import Expr, Level, inexpressible

LOWERED = "; print the module before the passes that lower it for SPIR-V"
_LONGEST_INLINE_TABLE = 80
_SHORTENED = (I32, U32, F32, F16)  # The scalars that have aliases such as vec3f.


class Speller:
    def __init__(self, names: Names, kept: Iterable[str]) -> None:
        self.names = names
        self.kept = set(kept)  # Names of the module's interface, which other names must make way for.
        self.predeclared: set[str] = set()  # The names of WGSL's own that the text relies on.
        self.enables: set[str | None] = set()
        self.requires: set[str | None] = set()
        self.counts: dict[str, Expr] = {}  # By the override's name.
        self.types: dict[Type, str] = {}
        self.struct_names: dict[Struct, str] = {}
        self.member_names: dict[Struct, list[str]] = {}
        self.structs: list[str] = []
        self.tables: dict[Constant, str] = {}
        self.definitions: list[str] = []  # Aliases and constants.

    def word(self, name: str) -> str:
        self.predeclared.add(name)
        return name

    def type(self, type_: Type) -> str:
        if type_ not in self.types:
            self.types[type_] = self.spell(type_)
        return self.types[type_]

    def spell(self, type_: Type) -> str:
        self.enables.add(EXTENSION_OF.get(scalar_of(type_) or type_))
        match type_:
            case Array(laid_out=True) | Struct(laid_out=True):
                raise inexpressible(f"the type {type_}{LOWERED}")
            case Vector(element) | Matrix(element):
                shape = str(type_).partition("<")[0]
                short = shape + SUFFIXES.get(element.name, "")
                if element in _SHORTENED and short not in self.kept:
                    return self.word(short)
                return f"{self.word(shape)}<{self.type(element)}>"
            case Atomic(element):
                return f"{self.word('atomic')}<{self.type(element)}>"
            case SubgroupMatrix(role, element, columns, rows):
                self.enables.add("subgroup_matrix")
                return f"{self.word(f'subgroup_matrix_{role}')}<{self.type(element)}, {columns}, {rows}>"
            case Array(element, count):
                size = "" if count is None else f", {syntax.within(Level.SUM, self.count(count))}"
                return f"{self.word('array')}<{self.type(element)}{size}>"
            case Pointer(store=store):
                space, *access = self.memory(type_)
                return f"{self.word('ptr')}<{', '.join([space, self.type(store), *access])}>"
            case Struct():
                return self.declare(type_)
            case Texture(TextureKind.SAMPLED, element=element):
                return f"{self.word(type_.name)}<{self.type(element)}>"
            case Texture(TextureKind.STORAGE):
                return self.storage_texture(type_)
        return self.word(str(type_))

    def storage_texture(self, texture: Texture) -> str:
        if texture.format is None:
            raise inexpressible(f"a storage texture with no format ({texture})")
        if STORAGE_FORMATS[texture.format].is_tier1:
            self.requires.add("texture_formats_tier1")
        if texture.access is not AccessMode.WRITE:
            self.requires.add("readonly_and_readwrite_storage_textures")
        return f"{self.word(texture.name)}<{self.word(texture.format)}, {self.word(texture.access)}>"

    def count(self, count: int | str) -> Expr:
        return self.counts[count] if isinstance(count, str) else Expr(whole_number(count))

    def memory(self, pointer: Pointer) -> list[str]:
        """The address space, and the access mode where one is written."""
        if pointer.space.is_stage_io:
            raise inexpressible(f"a variable in the {pointer.space} space{LOWERED}")
        if pointer.space is Space.IMMEDIATE:
            self.requires.add("immediate_address_space")
        written = [pointer.space, pointer.access] if pointer.space is Space.STORAGE else [pointer.space]
        return [self.word(word) for word in written]

    def alias(self, type_: Type, hint: str) -> None:
        spelling = self.type(type_)
        self.types[type_] = self.names.fresh_global(hint)
        self.definitions.append(f"alias {self.types[type_]} = {spelling};")

    def declare(self, struct: Struct) -> str:
        lines = [f"{INDENT}{self.member(struct, index)},\n" for index in range(len(struct.members))]
        self.structs.append(f"struct {self.struct_names[struct]} {{\n{''.join(lines)}}}")
        return self.struct_names[struct]

    def member(self, struct: Struct, index: int) -> str:
        member = struct.members[index]
        layout = (("align", member.align), ("size", member.size))
        attributes = [*[Attribute(key, (number,)) for key, number in layout if number], *member.attributes]
        return f"{self.attributes(attributes)}{self.members(struct)[index]}: {self.type(member.type)}"

    def members(self, struct: Struct) -> list[str]:
        if struct not in self.member_names:
            names = Names()
            self.member_names[struct] = [names.fresh(member.name) for member in struct.members]
        return self.member_names[struct]

    def attributes(self, attributes: Iterable[Attribute]) -> str:
        text = ""
        for attribute in attributes:
            if attribute.name == "builtin":
                name, *depth_mode = attribute.arguments
                value = BUILTIN_VALUES[str(name)]
                self.enables.add(value.extension)
                self.requires.add("fragment_depth" if depth_mode else value.feature)
            elif attribute.name == "blend_src":
                self.enables.add("dual_source_blending")
            arguments = [one if isinstance(one, str) else whole_number(one) for one in attribute.arguments]
            text += f"{Attribute(attribute.name, tuple(arguments))} "
        return text

    def constant(self, value: Constant, at_run_time: Callable[[Expr], Expr]) -> Expr:
        """Infinities and NaNs have no literals: they are cast from bits that `at_run_time` has hidden."""
        if value in self.tables:
            return Expr(self.tables[value], runtime=False)
        expr = self.literal(value, at_run_time)
        if isinstance(value.type, Array) and len(expr.text) > _LONGEST_INLINE_TABLE and not expr.runtime:
            self.tables[value] = self.names.fresh_global(f"table_{len(self.tables) + 1}")
            self.definitions.append(f"const {self.tables[value]} = {expr.text};")
            return Expr(self.tables[value], runtime=False)
        return expr

    def literal(self, value: Constant, at_run_time: Callable[[Expr], Expr]) -> Expr:
        type_, data = value.type, value.data
        if isinstance(type_, Scalar):
            assert isinstance(data, np.ndarray)
            return self.number(type_, data, at_run_time)
        if data is None or constants.is_zero(data):
            parts = []
        elif isinstance(type_, Vector | SubgroupMatrix) and value.value is not None:
            parts = [Constant(type_.element, constants.numeric(type_.element, value.value))]
        elif isinstance(type_, SubgroupMatrix):
            raise inexpressible(f"a constant {type_} whose elements differ")
        else:
            parts = [value.element(index) for index in range(len(data))]
        return syntax.call(self.type(type_), [self.literal(part, at_run_time) for part in parts])

    def number(self, type_: Scalar, data: NDArray[Any], at_run_time: Callable[[Expr], Expr]) -> Expr:
        self.enables.add(EXTENSION_OF.get(type_))
        if type_.is_float and not np.isfinite(data):
            word = f"{int.from_bytes(data.tobytes(), 'little'):#x}{'lu' if type_ is F64 else 'u'}"
            bits = at_run_time(Expr(word, runtime=False))
            cast = syntax.call(self.bitcast(Vector(F16, 2) if type_ is F16 else type_), [bits])
            return syntax.member(cast, "x") if type_ is F16 else cast
        if type_.is_integer and type_.name not in SUFFIXES:
            return Expr(f"{self.type(type_)}({data})", runtime=False)
        if type_ is I64 and data == I64.min:  # No literal is large enough to be negated to it.
            return Expr(f"({I64.min + 1}li - 1li)", runtime=False)
        text = scalar_literal(type_, data)
        if type_.is_float and abs(float(data)) <= 2**32 and float(data).is_integer():
            text = f"{float(data):.1f}{SUFFIXES[type_.name]}"  # 65504.0h, where 65500.0h would do.
        if type_ is F32 and abs(data) == np.finfo(np.float32).max:
            text = repr(float(data))  # The largest f32's shortest spelling is out of range, and refused.
        elif type_ is F32 or type_ is I32:
            text = text[:-1]  # No suffix is needed, as abstract numbers become f32 and i32.
        return Expr(text, Level.UNARY if text.startswith("-") else Level.PRIMARY, runtime=False)

    def bitcast(self, type_: Type) -> str:
        return f"{self.word('bitcast')}<{self.type(type_)}>"


def whole_number(number: int) -> str:
    """A size or an attribute's argument. With no suffix it would have to fit an i32."""
    return f"{number}u" if number > I32.max else str(number)
