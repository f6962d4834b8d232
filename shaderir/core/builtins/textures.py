"""The signatures of the texture functions, and the checks of their constant arguments.

Where an argument stands depends on the texture, so these overloads name their parameters as the spec does,
and everything else finds an argument by its name.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product

from shaderir.core.builtins.checks import refuse
from shaderir.core.builtins.numerics import Numbers
from shaderir.core.builtins.signatures import Overload, Signature, Template
from shaderir.core.types import (
    F32,
    I32,
    TEXTURES,
    U32,
    VOID,
    AccessMode,
    Sampler,
    Scalar,
    Texture,
    TextureKind,
    Type,
    Vector,
)

Choices = tuple[Type, ...]
_INDEX = (I32, U32)


def vector_of(element: Scalar, size: int) -> Type:
    """The scalar itself for a size of 1, as for the coordinates of a 1-D texture."""
    return element if size == 1 else Vector(element, size)


# The types that a parameter or a result may have with a given texture. A signature below is a list of these
# words. What comes before a colon is the parameter's name.
_TYPES: dict[str, Callable[[Texture], Choices]] = {
    "t": lambda t: (t,),
    "s": lambda t: (Sampler(),),
    "s:comparison": lambda t: (Sampler(comparison=True),),
    "coords": lambda t: (vector_of(F32, t.axes),),
    "coords:integer": lambda t: tuple(vector_of(index, t.axes) for index in _INDEX),
    "ddx": lambda t: (vector_of(F32, t.axes),),
    "ddy": lambda t: (vector_of(F32, t.axes),),
    "offset": lambda t: (vector_of(I32, t.axes),),
    "value": lambda t: (Vector(t.element, 4),),
    **dict.fromkeys(["array_index", "component", "level", "sample_index"], lambda t: _INDEX),
    **dict.fromkeys(["bias", "depth_ref", "level:float"], lambda t: (F32,)),
    # SPIR-V's instructions take and give the array index as one more coordinate.
    "coordinate": lambda t: (vector_of(F32, t.axes + t.arrayed),),
    "coordinate:integer": lambda t: tuple(vector_of(index, t.axes + t.arrayed) for index in _INDEX),
    "size_and_layers": lambda t: (vector_of(U32, t.size_axes + t.arrayed),),
    # Results.
    "texel": lambda t: (F32 if t.kind is TextureKind.DEPTH else Vector(t.element, 4),),
    "size": lambda t: (vector_of(U32, t.size_axes),),
    "count": lambda t: (U32,),
    "nothing": lambda t: (VOID,),
}


def forms(
    textures: str,
    parameters: str,
    result: str,
    floats_only: bool = False,
    refused_access: AccessMode | None = None,
) -> list[Signature]:
    """The signatures for each of the texture types, which are named without their "texture_".

    Only arrayed textures take `array_index`. An `offset` is optional; cubes and 1-D textures have none.
    """
    found = []
    for name in textures.split():
        family = TEXTURES[f"texture_{name}"]
        words = [word for word in parameters.split() if word != "array_index" or family.arrayed]
        required = [word for word in words if word != "offset"]
        has_offset = words != required and not family.is_cube and family.axes > 1
        for chosen in [required, words] if has_offset else [required]:
            accepts = partial(_belongs, family, floats_only, refused_access)
            text = partial(_text, family, chosen, result, floats_only, refused_access)
            found.append(Signature(text, partial(_propose, accepts, chosen, result)))
    return found


def _belongs(family: Texture, floats_only: bool, refused_access: AccessMode | None, texture: Texture) -> bool:
    if texture.name != family.name or texture.access is refused_access:
        return False
    return texture.element is F32 or not floats_only


def _propose(
    accepts: Callable[[Texture], bool],
    words: list[str],
    result: str,
    arguments: tuple[Type, ...],
    template: Template,
) -> Iterator[Overload]:
    if template or len(arguments) != len(words):
        return
    texture = arguments[words.index("t")]
    if isinstance(texture, Texture) and accepts(texture):
        names = tuple(word.partition(":")[0] for word in words)
        for types in product(*[_TYPES[word](texture) for word in words]):
            yield Overload(types, _TYPES[result](texture)[0], names)


def _text(
    family: Texture, words: list[str], result: str, floats_only: bool, refused_access: AccessMode | None
) -> str:
    """How messages show a signature."""
    shown = family
    if family.kind is TextureKind.STORAGE:
        shown = replace(family, element=Scalar("T"))
        modes = "|".join(mode for mode in AccessMode if mode is not refused_access)
        texture = f"{family.name}<format, {modes if refused_access else 'access'}>"
    else:
        if family.kind is TextureKind.SAMPLED and not floats_only:
            shown = replace(family, element=Scalar("T"))
        texture = str(shown)
    types = [texture if word == "t" else "|".join(map(str, _TYPES[word](shown))) for word in words]
    listed = ", ".join(f"{word.partition(':')[0]}: {type_}" for word, type_ in zip(words, types, strict=True))
    return f"({listed})" if result == "nothing" else f"({listed}) -> {_TYPES[result](shown)[0]}"


_CONSTANT_RANGES = {"offset": (-8, 7), "component": (0, 3)}
CONSTANT_PARAMETERS = tuple(_CONSTANT_RANGES)


def check_constants(overload: Overload, _: Template, *arguments: Numbers) -> None:
    for name, value in zip(overload.names, arguments, strict=True):
        if name in _CONSTANT_RANGES and value is not None:
            low, high = _CONSTANT_RANGES[name]
            refuse(
                (value < low) | (value > high), f"the {name} must be from {low} to {high}, not {{}}", value
            )


FLAT = "2d 2d_array"
CUBES = "cube cube_array"
SAMPLED = f"1d {FLAT} 3d {CUBES}"
FLAT_DEPTH = "depth_2d depth_2d_array"
DEPTH = f"{FLAT_DEPTH} depth_cube depth_cube_array"
MULTISAMPLED = "multisampled_2d depth_multisampled_2d"
STORAGE = "storage_1d storage_2d storage_2d_array storage_3d"
_WITH_GRADIENTS = f"{FLAT} 3d {CUBES}"
_COMPARE = "t s:comparison coords array_index depth_ref offset"

DIMENSIONS = [
    *forms(f"{SAMPLED} {DEPTH} {MULTISAMPLED} {STORAGE} external", "t", "size"),
    *forms(f"{SAMPLED} {DEPTH}", "t level", "size"),
]
NUM_LAYERS = forms("2d_array cube_array depth_2d_array depth_cube_array storage_2d_array", "t", "count")
NUM_LEVELS = forms(f"{SAMPLED} {DEPTH}", "t", "count")
NUM_SAMPLES = forms(MULTISAMPLED, "t", "count")
LOAD = [
    *forms(f"1d {FLAT} 3d {FLAT_DEPTH}", "t coords:integer array_index level", "texel"),
    *forms(MULTISAMPLED, "t coords:integer sample_index", "texel"),
    *forms(f"external {STORAGE}", "t coords:integer array_index", "texel", refused_access=AccessMode.WRITE),
]
STORE = forms(STORAGE, "t coords:integer array_index value", "nothing", refused_access=AccessMode.READ)
GATHER = [
    *forms(f"{FLAT} {CUBES}", "component t s coords array_index offset", "value"),
    *forms(DEPTH, "t s coords array_index offset", "value"),
]
GATHER_COMPARE = forms(DEPTH, _COMPARE, "value")
SAMPLE = forms(f"{SAMPLED} {DEPTH}", "t s coords array_index offset", "texel", floats_only=True)
SAMPLE_BIAS = forms(_WITH_GRADIENTS, "t s coords array_index bias offset", "texel", floats_only=True)
SAMPLE_COMPARE = forms(DEPTH, _COMPARE, "texel")
SAMPLE_GRAD = forms(_WITH_GRADIENTS, "t s coords array_index ddx ddy offset", "texel", floats_only=True)
SAMPLE_LEVEL = [
    *forms(SAMPLED, "t s coords array_index level:float offset", "texel", floats_only=True),
    *forms(DEPTH, "t s coords array_index level offset", "texel"),
]
SAMPLE_BASE = forms("2d external", "t s coords", "texel", floats_only=True)

# SPIR-V's image instructions, whose optional operands are told apart by their types.
_HAS_LEVELS = f"{SAMPLED} {DEPTH} external"
IMAGE_QUERY_SIZE = forms(f"{MULTISAMPLED} {STORAGE}", "t", "size_and_layers")
IMAGE_QUERY_SIZE_LOD = forms(_HAS_LEVELS, "t level", "size_and_layers")
IMAGE_FETCH = [
    *forms(f"1d {FLAT} 3d {FLAT_DEPTH} external", "t coordinate:integer level", "value"),
    *forms(MULTISAMPLED, "t coordinate:integer sample_index", "value"),
]
IMAGE_READ = forms(STORAGE, "t coordinate:integer", "value", refused_access=AccessMode.WRITE)
IMAGE_WRITE = forms(STORAGE, "t coordinate:integer value", "nothing", refused_access=AccessMode.READ)
IMAGE_GATHER = forms(f"{FLAT} {CUBES} {DEPTH}", "t s coordinate component offset", "value")
IMAGE_DREF_GATHER = forms(DEPTH, "t s:comparison coordinate depth_ref offset", "value")
IMAGE_IMPLICIT_LOD = [
    *forms(f"{SAMPLED} {DEPTH}", "t s coordinate offset", "value", floats_only=True),
    *forms(_WITH_GRADIENTS, "t s coordinate bias offset", "value", floats_only=True),
]
IMAGE_EXPLICIT_LOD = [
    *forms(_HAS_LEVELS, "t s coordinate level:float offset", "value", floats_only=True),
    *forms(_WITH_GRADIENTS, "t s coordinate ddx ddy offset", "value", floats_only=True),
]
IMAGE_DREF_IMPLICIT_LOD = forms(DEPTH, "t s:comparison coordinate depth_ref offset", "texel")
IMAGE_DREF_EXPLICIT_LOD = forms(DEPTH, "t s:comparison coordinate depth_ref level:float offset", "texel")
