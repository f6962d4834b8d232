"""The names that a module starts with, apart from the functions in the builtin table."""

from typing import NamedTuple

from shaderir.core.texel_formats import STORAGE_FORMATS
from shaderir.core.types import (
    F16,
    F32,
    I32,
    SAMPLERS,
    SCALARS,
    TEXTURES,
    U32,
    AccessMode,
    Matrix,
    Space,
    TextureKind,
    Type,
    Vector,
)


class Generator(NamedTuple):
    """A name that needs a template list to become a type, as `form` shows."""

    name: str
    kind: str
    form: str
    shape: tuple[int, ...] = ()


class Enumerant(NamedTuple):
    name: str
    kind: str


ADDRESS_SPACE, ACCESS_MODE, MAJORNESS = "an address space", "an access mode", "a matrix layout"
TEXEL_FORMAT = "a texel format"
ENUMERANTS = {
    ADDRESS_SPACE: [space.value for space in Space if not space.is_stage_io and space is not Space.HANDLE],
    ACCESS_MODE: [mode.value for mode in AccessMode],
    TEXEL_FORMAT: list(STORAGE_FORMATS),
    MAJORNESS: ["row_major", "col_major"],
}

_SIZES = (2, 3, 4)
_SUFFIXES = {"i": I32, "u": U32, "f": F32, "h": F16}
_TEXTURE_FORMS = {TextureKind.SAMPLED: "<T>", TextureKind.STORAGE: "<format, access>"}
_GENERATORS = [
    Generator("array", "array", "<T, N>"),
    Generator("atomic", "atomic", "<T>"),
    Generator("ptr", "pointer", "<space, T>"),
    *(Generator(f"vec{n}", "vector", "<T>", (n,)) for n in _SIZES),
    *(Generator(f"mat{c}x{r}", "matrix", "<T>", (c, r)) for c in _SIZES for r in _SIZES),
    *(
        Generator(f"subgroup_matrix_{role}", "subgroup matrix", "<T, columns, rows>")
        for role in ("left", "right", "result")
    ),
    *(
        Generator(name, f"{texture.kind} texture", _TEXTURE_FORMS[texture.kind])
        for name, texture in TEXTURES.items()
        if texture.kind in _TEXTURE_FORMS
    ),
]
TYPES: dict[str, Type] = {
    **SAMPLERS,
    **{name: texture for name, texture in TEXTURES.items() if texture.kind not in _TEXTURE_FORMS},
    **SCALARS,
    **{f"vec{n}{suffix}": Vector(scalar, n) for n in _SIZES for suffix, scalar in _SUFFIXES.items()},
    **{f"mat{c}x{r}{s}": Matrix(_SUFFIXES[s], c, r) for c in _SIZES for r in _SIZES for s in "fh"},
}
PREDECLARED: dict[str, Type | Generator | Enumerant] = {
    **TYPES,
    **{generator.name: generator for generator in _GENERATORS},
    **{name: Enumerant(name, kind) for kind, names in ENUMERANTS.items() for name in names},
}

# Names from WGSL and its extensions that we know and do not implement, each with its feature.
UNSUPPORTED = {
    **dict.fromkeys(["buffer", "bufferView", "bufferArrayView", "bufferLength"], "buffer views"),
    "binding_array": "binding arrays",
    **dict.fromkeys(["texture_1d_array", "texture_storage_1d_array"], "layered 1-D textures"),
    **{f"textureAtomic{name}": "texture atomics" for name in ("Add", "And", "Max", "Min", "Or", "Xor")},
    "r64uint": "64-bit textures",
}
