"""Seeded shaders that call every texture function on every kind of texture, with their inputs."""

from dataclasses import replace
from itertools import count, cycle
from typing import NamedTuple

import numpy as np

from shaderir.core import builtins
from shaderir.core.texel_formats import FORMATS, STORAGE_FORMATS, Encoding
from shaderir.core.types import F32, I32, TEXTURES, U32, AccessMode, TextureKind, Vector, scalar_of
from shaderir.host.textures import COMPARISONS

INVOCATIONS = 64
PROBE = np.dtype(
    [
        *[(name, "f4", 4) for name in ("coords", "ddx", "ddy")],
        ("texel", "i4", 4),
        *[(name, "i4") for name in ("layer", "level", "sample_index", "any_layer", "any_level")],
        *[(name, "f4") for name in ("lod", "depth_ref", "unused")],
    ]
)
PRELUDE = """
struct Probe {
    coords: vec4f, ddx: vec4f, ddy: vec4f, texel: vec4i,
    layer: i32, level: i32, sample_index: i32, any_layer: i32, any_level: i32,
    lod: f32, depth_ref: f32, unused: f32,
}
@group(0) @binding(0) var<storage> probes: array<Probe>;
@group(0) @binding(1) var<storage, read_write> out: array<vec4u>;
"""
# For each view: the layers or depth, the height and the width of its textures.
SIZES = {
    "1d": (1, 1, 70),
    "2d": (1, 12, 10),
    "2d-array": (3, 5, 8),
    "3d": (4, 6, 5),
    "cube": (6, 8, 8),
    "cube-array": (12, 6, 6),
}
LINEAR = {"mag_filter": "linear", "min_filter": "linear", "mipmap_filter": "linear"}
MODES = ("repeat", "mirror-repeat", "clamp-to-edge")
MULTISAMPLED_FORMATS = {F32: "rgba16float", I32: "rgba8sint", U32: "rg16uint"}


class Image(NamedTuple):
    type: object
    levels: list
    format: str

    @property
    def options(self):
        dimension = self.type.dimension if self.type.dimension in ("1d", "3d") else "2d"
        return {"dimension": dimension, "sample_count": 4 if self.type.multisampled else 1}


class Case(NamedTuple):
    """The bindings are `probes`, `out`, the images and the samplers, in that order.

    It is dispatched once for each set of samplers. Each call gives a row of `out`, in which `floats` says
    whether the bits are those of f32s.
    """

    source: str
    calls: list
    floats: list
    probes: np.ndarray
    images: dict
    sampler_sets: list


def random_texels(random, format_, shape):
    shape = (*shape, format_.channels)
    if format_.dtype.kind == "f":
        return random.uniform(0 if format_.is_depth else -2, 1, shape).astype(format_.dtype)
    limits = np.iinfo(format_.dtype)
    texels = random.integers(limits.min, limits.max, shape, format_.dtype, endpoint=True)
    if format_.encoding is Encoding.UFLOAT:
        texels &= ~np.uint32(1 << 10 | 1 << 21 | 1 << 31)  # No exponent is then that of infinity.
    return texels


def random_image(random, type_, format_name, levels=1):
    leading, height, width = SIZES[type_.dimension]
    shapes = [
        (
            max(leading >> n, 1) if type_.dimension == "3d" else leading,
            max(height >> n, 1),
            max(width >> n, 1),
        )
        for n in range(levels)
    ]
    shapes = [shape[1:] if type_.dimension == "1d" else shape for shape in shapes]
    return Image(type_, [random_texels(random, FORMATS[format_name], shape) for shape in shapes], format_name)


def random_probes(random, type_, levels):
    leading, height, width = SIZES[type_.dimension]
    layers = leading // 6 if type_.is_cube else leading
    probes = np.zeros(INVOCATIONS, PROBE)

    def whole(low, high):
        return random.integers(low, high, INVOCATIONS)

    probes["coords"] = random.uniform(-1.5, 2.5, (INVOCATIONS, 4))
    if type_.is_cube:  # Many lie near an edge or a corner.
        signs = random.choice([-1, 1], (INVOCATIONS, 4))
        probes["coords"] = signs * random.uniform(0, 1, (INVOCATIONS, 4)) ** 0.25 * 3
        if type_.element is not F32:  # What a gather of integers finds beyond a corner is left open.
            probes["coords"][np.arange(INVOCATIONS), whole(0, 3)] /= 4
    # Devices may estimate a level roughly, so the gradients lie along the axes and give whole levels.
    # None gives level 0, where the least error would switch between the two filters.
    spans = 2.0 ** random.choice([-1, 1, 2, 3], INVOCATIONS)
    probes["ddx"][:, 0], probes["ddy"][:, 1] = spans / width, spans / height / 4
    if type_.is_cube:  # A step along the face's first axis, which is z on the faces that x points at.
        major = np.abs(probes["coords"][:, :3])
        probes["ddx"], probes["ddy"] = 0, 0
        probes["ddx"][np.arange(INVOCATIONS), 2 * (major.argmax(1) == 0)] = 2 * major.max(1) * spans / width
    probes["level"], probes["any_level"] = whole(0, levels), whole(0, levels + 2)
    probes["layer"], probes["any_layer"] = whole(0, layers), whole(-1, layers + 2)
    for axis, size in enumerate((width, height, leading)):
        probes["texel"][:, axis] = whole(0, np.maximum(size >> probes["level"], 1))
    probes["sample_index"] = whole(0, 4)
    probes["lod"] = random.uniform(-1, levels, INVOCATIONS)
    probes["depth_ref"] = random.uniform(-0.1, 1.1, INVOCATIONS)
    return probes


def overloads_for(type_):
    """Each signature that a compute shader can call on the texture. Indices are i32 and u32 in turn."""
    turns = count()
    for name in builtins.names():
        entry = builtins.lookup(name)
        if not name.startswith("texture") or "compute" not in entry.stages:
            continue
        for form in entry.forms:
            found = [one for size in range(1, 9) for one in form.propose((type_,) * size, ())]
            if found and found[0].names:
                yield name, found[-(next(turns) % 2)]


def call_text(name, overload, texture, random):
    is_sampling = "s" in overload.names

    def argument(parameter, type_):
        axes = "xyz"[: type_.size if isinstance(type_, Vector) else 1]
        match parameter:
            case "t":
                return texture
            case "s":
                return "nearer" if type_.comparison else "s"
            case "offset":
                return f"{type_}({', '.join(map(str, random.integers(-8, 8, type_.size)))})"
            case "component":
                return f"{type_}({random.integers(4)})"
            case "coords" if not is_sampling:
                return f"{type_}(p.texel.{axes})"
            case "coords" | "ddx" | "ddy":
                return f"p.{parameter}.{axes}"
            case "array_index" if is_sampling and type_ is U32:
                return "u32(abs(p.any_layer))"  # lavapipe takes a layer above 2³¹ for the first.
            case "array_index":
                return f"{type_}(p.{'any_layer' if is_sampling else 'layer'})"
            case "level" if is_sampling:
                return "p.lod" if type_ is F32 else f"{type_}(p.any_level)"
        return f"{type_}(p.{parameter})"

    return f"{name}({', '.join(map(argument, overload.names, overload.parameters))})"


def widened(call, type_):
    """The bits of a call's result as a vec4u."""
    size = type_.size if isinstance(type_, Vector) else 1
    return f"bitcast<vec4u>(vec4<{scalar_of(type_)}>({call}{', 0' * (4 - size)}))"


def make_case(random, probes, images, samplers, sampler_sets, stores=""):
    """The calls stand in a function. Where there are several handles, it takes them as parameters."""
    handles = {**{name: image.type for name, image in images.items()}, **samplers}
    calls = [
        (call_text(name, overload, texture, random), overload.result)
        for texture, image in images.items()
        for name, overload in overloads_for(image.type)
        if name != "textureStore" and (samplers or "s" not in overload.names)
    ]
    passed = handles if len(handles) > 1 else {}
    lines = [
        PRELUDE,
        *[
            f"@group(0) @binding({n}) var {name}: {type_};"
            for n, (name, type_) in enumerate(handles.items(), 2)
        ],
        f"fn probe({', '.join(['i: u32', *[f'{name}: {type_}' for name, type_ in passed.items()]])}) {{",
        "    let p = probes[i];",
        *[f"    out[{row * INVOCATIONS} + i] = {widened(*call)};" for row, call in enumerate(calls)],
        "}",
        f"@compute @workgroup_size({INVOCATIONS}) fn main(@builtin(local_invocation_index) i: u32) {{",
        f"    probe({', '.join(['i', *passed])});",
        f"    {stores}",
        "}",
    ]
    floats = [scalar_of(result) is F32 for _, result in calls]
    return Case("\n".join(lines), [text for text, _ in calls], floats, probes, images, sampler_sets)


def address_modes(turn):
    return {f"address_mode_{axis}": MODES[(turn + shift) % 3] for shift, axis in enumerate("uvw")}


def sampled_case(seed, type_, format_name, comparisons):
    random = np.random.default_rng(seed)
    single = type_.multisampled or type_.kind is TextureKind.EXTERNAL or type_.dimension == "1d"
    levels = 1 if single else 3
    images = {"t": random_image(random, type_, format_name, levels)}
    probes = random_probes(random, type_, levels)
    if type_.multisampled or (type_.element is not F32 and type_.dimension in ("1d", "3d")):
        return make_case(random, probes, images, {}, [{}])
    if type_.kind is TextureKind.DEPTH:
        sets = [
            {
                "s": address_modes(turn),
                "nearer": {**address_modes(turn + 1), **filters, "compare": next(comparisons)},
            }
            for turn, filters in enumerate([LINEAR, {}], seed)
        ]
        return make_case(random, probes, images, {"s": "sampler", "nearer": "sampler_comparison"}, sets)
    mixed = [
        {"min_filter": "linear", "lod_max_clamp": 1.25},
        {"mag_filter": "linear", "mipmap_filter": "linear"},
        {"mipmap_filter": "linear", "lod_min_clamp": 0.75},
    ]
    # Integers cannot be filtered.
    choices = [LINEAR, {}, mixed[seed % 3]] if type_.element is F32 else [{}]
    sets = [{"s": {**address_modes(turn), **filters}} for turn, filters in enumerate(choices, seed)]
    return make_case(random, probes, images, {"s": "sampler"}, sets)


def storage_case(seed, plain, format_):
    """Loads the format as a storage and a sampled texture, and stores numbers in and out of its range."""
    random = np.random.default_rng(seed)
    type_ = replace(plain, element=format_.element, format=format_.name)
    types = {
        "source": type_,
        "sampled": replace(TEXTURES[plain.name.replace("storage_", "")], element=format_.element),
        "written": replace(type_, access=AccessMode.WRITE),
    }
    if format_.name == "bgra8unorm":  # WebGPU lets a shader only write this one.
        del types["source"]
    updates = format_.name.startswith("r32")  # WebGPU lets a shader both read and write only these.
    if updates:
        types["updated"] = replace(type_, access=AccessMode.READ_WRITE)
    images = {name: random_image(random, one, format_.name) for name, one in types.items()}
    _, height, width = SIZES[plain.dimension]
    x, y, z = f"i % {width}", f"i / {width} % {height}", f"i / {width * height}"
    address = {"1d": x, "2d": f"vec2({x}, {y})", "3d": f"vec3({x}, {y}, {z})"}.get(plain.dimension)
    address = address or f"vec2i(vec2({x}, {y})), {z}"
    scale = 2 ** min(format_.bits[0] - 1, 28)
    value = {
        F32: "probes[i].coords",
        I32: f"vec4i(probes[i].coords * {scale})",
        U32: f"vec4u(probes[i].coords * {scale})",
    }[format_.element]
    stores = f"textureStore(written, {address}, {value});"
    if updates:  # The barrier lets the loads of `probe` finish. The second store must see the first.
        added = f"textureLoad(updated, {address}) + {value}"
        stores += " textureBarrier();" + f" textureStore(updated, {address}, {added});" * 2
    probes = random_probes(random, type_, 1)
    return make_case(random, probes, images, {}, [{}], stores)


def all_cases():
    cases, seeds, comparisons = {}, count(), cycle(COMPARISONS)
    floats = cycle(
        ["rgba16float", "rgba32float", "rgba8unorm", "rg32float", "rgba8unorm-srgb", "rgba16float"]
    )
    integers = {I32: cycle(["rgba8sint", "r32sint"]), U32: cycle(["rg16uint", "rgba32uint"])}
    for name, plain in TEXTURES.items():
        if plain.kind is TextureKind.SAMPLED:
            for element, formats in {F32: floats, **integers}.items():
                type_ = replace(plain, element=element)
                format_name = next(formats) if not plain.multisampled else MULTISAMPLED_FORMATS[element]
                cases[str(type_)] = sampled_case(next(seeds), type_, format_name, comparisons)
        elif plain.kind is not TextureKind.STORAGE:
            format_name = "depth16unorm" if plain.kind is TextureKind.DEPTH else "bgra8unorm"
            cases[name] = sampled_case(next(seeds), plain, format_name, comparisons)
    views = cycle(plain for plain in TEXTURES.values() if plain.kind is TextureKind.STORAGE)
    for format_ in STORAGE_FORMATS.values():
        plain = next(views)
        cases[f"{plain.name}<{format_}>"] = storage_case(next(seeds), plain, format_)
    return cases


CASES = all_cases()
