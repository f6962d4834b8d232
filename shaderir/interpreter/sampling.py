"""Sampling and gathering, by the chapter "Sampling Operations" of Vulkan's spec.

Weights are exact here, where a GPU keeps about eight bits of each. Anisotropic filtering, which the spec
leaves to each device, is left out.
"""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from shaderir.core.texel_formats import Encoding
from shaderir.host.textures import CUBE_FACES, SamplerState
from shaderir.interpreter.images import Image
from shaderir.interpreter.lanes import Lanes

# For each face of a cube, the rows turn a direction into the face's two coordinates and the distance to it.
_FACES = np.array(
    [
        [(0, 0, -1), (0, -1, 0), (1, 0, 0)],
        [(0, 0, 1), (0, -1, 0), (-1, 0, 0)],
        [(1, 0, 0), (0, 0, 1), (0, 1, 0)],
        [(1, 0, 0), (0, 0, -1), (0, -1, 0)],
        [(1, 0, 0), (0, -1, 0), (0, 0, 1)],
        [(-1, 0, 0), (0, -1, 0), (0, 0, -1)],
    ]
)
_ADDRESSING: dict[str, Callable[[Lanes, Lanes], Lanes]] = {
    "clamp-to-edge": lambda texel, size: np.clip(texel, 0, size - 1),
    "repeat": lambda texel, size: texel % size,
    "mirror-repeat": lambda texel, size: np.minimum(texel % (2 * size), (-1 - texel) % (2 * size)),
}
# Each takes the reference first, and then the texel.
_COMPARISONS: dict[str, Callable[[Lanes, Lanes], Lanes]] = {
    "never": lambda reference, depth: np.zeros_like(depth, bool),
    "less": np.less,
    "equal": np.equal,
    "less-equal": np.less_equal,
    "greater": np.greater,
    "not-equal": np.not_equal,
    "greater-equal": np.greater_equal,
    "always": lambda reference, depth: np.ones_like(depth, bool),
}
_GATHER_ORDER = (0, 1), (1, 1), (1, 0), (0, 0)
_FARTHEST = 2.0**40  # In texels. It keeps huge coordinates, and the leftovers of idle lanes, within int64.


class Lookup:
    """Where each lane looks into a texture. All arguments but `offset` have an entry for every lane.

    `coords` has a column for each axis; a cube's are a direction. With a `reference`, each texel gives way
    to the outcome of the sampler's comparison.
    """

    def __init__(
        self,
        image: Image,
        state: SamplerState,
        is_cube: bool,
        coords: Lanes,
        layer: Lanes,
        offset: Lanes = 0,
        reference: Lanes = None,
    ) -> None:
        self.image, self.state, self.is_cube = image, state, is_cube
        self.offset, self.reference = offset, reference
        faces = CUBE_FACES if is_cube else 1
        last_layer = image.layout.layers // faces - 1
        self.layer = np.clip(np.rint(np.nan_to_num(layer)), 0, last_layer).astype(np.int64) * faces
        self.direction = coords
        self.face: Lanes
        self.face, self.coords = _project(coords) if is_cube else (0, coords)
        self.axes = self.coords.shape[1]

    def level_from(self, ddx: Lanes, ddy: Lanes) -> Lanes:
        """The level of detail at which the longer gradient spans one texel."""
        lengths = []
        for gradient in (ddx, ddy):
            if self.is_cube:
                at, step = _on_face(self.face, self.direction), _on_face(self.face, gradient)
                gradient = (step[:, :2] * at[:, 2:] - at[:, :2] * step[:, 2:]) / (2 * at[:, 2:] ** 2)
            lengths.append(np.linalg.norm(gradient * self.image.extents[0, : self.axes], axis=1))
        return np.log2(np.maximum(*lengths))

    def sample(self, lod: Lanes) -> Lanes:
        state, last = self.state, self.image.layout.levels - 1
        lod = np.clip(np.nan_to_num(lod), state.lod_min_clamp, state.lod_max_clamp)
        linear = np.where(lod > 0, state.min_filter == "linear", state.mag_filter == "linear")[:, None]
        lod = np.minimum(lod, last)
        level = (np.floor(lod) if state.mipmap_filter == "linear" else np.ceil(lod - 0.5)).astype(np.int64)
        colour = self._filtered(level, linear)
        fraction = (lod - level)[:, None]
        if state.mipmap_filter == "linear" and fraction.any():
            coarser = self._filtered(np.minimum(level + 1, last), linear)
            colour = _weighted([colour, coarser], [1 - fraction, fraction])
        return colour.astype(np.float32)

    def gather(self, component: int) -> Lanes:
        level = np.zeros_like(self.layer)
        first, _ = self._footprint(level, np.array(True))
        return np.stack([texel[:, component] for texel in self._texels(level, first, _GATHER_ORDER)], axis=1)

    def _filtered(self, level: Lanes, linear: Lanes) -> Lanes:
        first, fraction = self._footprint(level, linear)
        steps = list(product((0, 1) if linear.any() else (0,), repeat=self.axes))
        weights = [np.where(step, fraction, 1 - fraction).prod(axis=1, keepdims=True) for step in steps]
        return _weighted(self._texels(level, first, steps), weights)

    def _footprint(self, level: Lanes, linear: Lanes) -> tuple[Lanes, Lanes]:
        """The first texel that the filter takes, and the weight of the next one along each axis."""
        size = self.image.extents[level, : self.axes]
        # The product is rounded to f32, as on a device, so that 3 / 10 of ten texels lands on texel 3.
        scaled = (self.coords * size).astype(np.float32).astype(np.float64)
        position = np.clip(np.nan_to_num(scaled), -_FARTHEST, _FARTHEST) + self.offset - 0.5 * linear
        first = np.floor(position).astype(np.int64)
        if self.is_cube:  # Only the linear filter reaches over an edge.
            first = np.where(linear, np.clip(first, -1, size - 1), np.clip(first, 0, size - 1))
        return first, np.where(linear, position - first, 0)

    def _texels(self, level: Lanes, first: Lanes, steps: Sequence[tuple[int, ...]]) -> list[Lanes]:
        size = self.image.extents[level, : self.axes]
        places = [first + step for step in steps]
        if self.is_cube:
            return self._cube_texels(level, places, size)
        modes = [_ADDRESSING[mode] for mode in self.state.address_modes[: self.axes]]
        for place in places:
            for axis, mode in enumerate(modes):
                place[:, axis] = mode(place[:, axis], size[:, axis])
        return [self._read(level, self.layer, place) for place in places]

    def _cube_texels(self, level: Lanes, places: list[Lanes], size: Lanes) -> list[Lanes]:
        """Beyond an edge lies the next face. Beyond a corner lies the mean of the other three texels."""
        found = []
        for place in places:
            centre = np.concatenate([(2 * place + 1) / size - 1, np.ones((len(place), 1))], axis=1)
            face, coords = _project(np.einsum("nij,ni->nj", _FACES[self.face], centre))
            found.append(self._read(level, self.layer + face, (coords * size).astype(np.int64)))
        corners = [((place < 0) | (place >= size)).all(axis=1, keepdims=True) for place in places]
        if found[0].dtype.kind != "f" or not np.any(
            corners
        ):  # Integers have no mean, so any neighbour serves.
            return found
        mean = _weighted(found, [~corner / 3 for corner in corners]).astype(np.float32)
        return [np.where(corner, mean, texel) for corner, texel in zip(corners, found, strict=True)]

    def _read(self, level: Lanes, layer: Lanes, place: Lanes) -> Lanes:
        last = self.image.extents[level, : self.axes] - 1
        texel = self.image.read(self.image.index(level, layer, np.minimum(place, last)))
        if self.reference is None or self.state.compare is None:
            return texel
        reference = self.reference[:, None]
        if self.image.layout.format.encoding is Encoding.UNORM:
            reference = np.clip(reference, 0, 1)
        return _COMPARISONS[self.state.compare](reference, texel).astype(np.float32)


def _on_face(face: Lanes, vector: Lanes) -> Lanes:
    return np.einsum("nij,nj->ni", _FACES[face], vector)


def _project(direction: Lanes) -> tuple[Lanes, Lanes]:
    """The face that a direction meets, and where, from 0 to 1. In a tie z wins over y, and y over x."""
    axis = 2 - np.abs(direction)[:, ::-1].argmax(axis=1)
    face = 2 * axis + (direction[np.arange(len(direction)), axis] < 0)
    on_face = _on_face(face, direction)
    return face, on_face[:, :2] / on_face[:, 2:] / 2 + 0.5


def _weighted(values: Sequence[Lanes], weights: Sequence[Lanes]) -> Lanes:
    """A value with no weight adds nothing, even if it is infinite."""
    return sum(
        np.where(weight == 0, 0, value * weight) for value, weight in zip(values, weights, strict=True)
    )
