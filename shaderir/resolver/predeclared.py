"""The names that a module starts with, apart from the functions in the builtin table."""

from typing import NamedTuple

from shaderir.core.types import F16, F32, I32, SCALARS, U32, AccessMode, Matrix, Space, Type, Vector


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
ENUMERANTS = {
    ADDRESS_SPACE: [space.value for space in Space if not space.is_stage_io and space is not Space.HANDLE],
    ACCESS_MODE: [mode.value for mode in AccessMode],
    MAJORNESS: ["row_major", "col_major"],
}

_SIZES = (2, 3, 4)
_SUFFIXES = {"i": I32, "u": U32, "f": F32, "h": F16}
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
]
TYPES: dict[str, Type] = {
    **SCALARS,
    **{f"vec{n}{suffix}": Vector(scalar, n) for n in _SIZES for suffix, scalar in _SUFFIXES.items()},
    **{f"mat{c}x{r}{s}": Matrix(_SUFFIXES[s], c, r) for c in _SIZES for r in _SIZES for s in "fh"},
}
PREDECLARED: dict[str, Type | Generator | Enumerant] = {
    **TYPES,
    **{generator.name: generator for generator in _GENERATORS},
    **{name: Enumerant(name, kind) for kind, names in ENUMERANTS.items() for name in names},
}

_TEXTURES = (
    "1d 2d 2d_array 3d cube cube_array multisampled_2d external storage_1d storage_2d storage_2d_array "
    "storage_3d depth_2d depth_2d_array depth_cube depth_cube_array depth_multisampled_2d"
)
_TEXTURE_FUNCTIONS = (
    "Barrier Dimensions Gather GatherCompare Load NumLayers NumLevels NumSamples Sample SampleBias "
    "SampleCompare SampleCompareLevel SampleGrad SampleLevel SampleBaseClampToEdge Store"
)
# Names from WGSL and its extensions that we know and do not implement, each with its feature.
UNSUPPORTED = {
    **{f"texture_{kind}": "textures" for kind in _TEXTURES.split()},
    **{f"texture{function}": "textures" for function in _TEXTURE_FUNCTIONS.split()},
    **dict.fromkeys(["sampler", "sampler_comparison"], "samplers"),
    **dict.fromkeys(["buffer", "bufferView", "bufferArrayView", "bufferLength"], "buffer views"),
    "binding_array": "binding arrays",
}
