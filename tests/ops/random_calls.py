"""Seeded calls of the reduce and gather families, against their references.

`python -m tests.ops.random_calls START STOP` runs any range of seeds. Each draws an operator, a dtype,
shapes, layouts, a kind of device to plan for, and a limit on bindings.
"""

import math
import random as python_random
import sys

import numpy as np

import shaderir
from shaderir.ops.definition import find
from tests.ops.support import LAYOUTS, assert_matches_reference, laid_out, planned_as, random

FLOATS = ["f4", "f4", "f2"]
INTEGERS = ["i1", "u1", "i4", "u4", "i8"]
ANY = [*FLOATS, *INTEGERS, "?"]


class Draw(python_random.Random):
    def shape(self, least_axes=1, empty=True):
        axes = self.randint(least_axes, 4)
        shape = [
            self.choice([1, 2, 3, 4, 5, 8, 0 if empty and self.random() < 0.3 else 4]) for _ in range(axes)
        ]
        if shape and self.random() < 0.6:  # Large enough for vectors, teams and segments.
            shape[self.randrange(axes)] = self.choice([36, 132, 1028, 1001, 9000, 40000]) // axes**2 * 4 + (
                self.random() < 0.3
            )
        return tuple(shape)

    def array(self, shape, dtypes, special=False):
        dtype, seed = np.dtype(self.choice(dtypes)), self.randrange(99)
        if dtype.kind == "b":
            return random(shape, seed=seed) > 0
        return np.array(random(shape, dtype, seed, special and self.random() < 0.3))

    def indices(self, shape, lengths):
        dtype = np.dtype(self.choice(["i8", "i8", "i4", "u4", "i1"]))
        high = np.minimum(lengths, np.iinfo(dtype).max)
        rng = np.random.default_rng(self.randrange(99))
        return np.asarray(rng.integers(-high * (dtype.kind == "i"), high, shape)).astype(dtype)

    def axis(self, shape):
        return self.randrange(-len(shape), len(shape))

    def axes(self, shape):
        return self.sample(range(-len(shape), 0), self.randint(0, len(shape)))

    def flag(self):
        return self.random() < 0.5


def reduction(d):
    name = d.choice(["sum", "mean", "vector_norm", "max", "min", "prod"])
    x = d.array(d.shape(0), FLOATS if name == "vector_norm" else ANY, special=name != "prod")
    if name == "prod" and x.dtype.kind == "f":
        x = np.array(1 + x / 4096, x.dtype)
    rest = {"allow_empty": True} if name in ("max", "min") else {}
    if name in ("sum", "prod") and x.dtype.kind in "iu" and d.flag():
        rest["dtype"] = x.dtype
    return name, [x], {"axis": d.choice([None, *[d.axes(x.shape)] * 3]), "keepdims": d.flag(), **rest}


def place_of_extreme(d):
    x = d.array(d.shape(empty=False), ANY, special=True)
    options = {"axis": d.choice([None, d.axis(x.shape)]), "keepdims": d.flag(), "last": d.flag()}
    return d.choice(["argmax", "argmin"]), [x], options


def running_sum(d):
    x = d.array(d.shape(), ANY)
    return (
        "cumsum",
        [x],
        {"axis": d.choice([None, d.axis(x.shape)]), "exclusive": d.flag(), "reverse": d.flag()},
    )


def softmax(d):
    x = d.array(d.shape(), FLOATS, special=True)
    return d.choice(["softmax", "log_softmax"]), [x], {"axis": d.axis(x.shape), "trailing": d.flag()}


def norm(d):
    x = d.array(d.shape(2), FLOATS)
    axis, name = d.axis(x.shape), d.choice(["layer_norm", "rms_norm", "group_norm", "instance_norm"])
    trailing = name in ("layer_norm", "rms_norm")
    shape = x.shape[axis:] if trailing else x.shape[1:2]
    factors = [d.array(shape, [x.dtype]) if d.flag() else None for _ in range(1 if name == "rms_norm" else 2)]
    options = {"axis": axis} if trailing else {}
    if name == "layer_norm":
        options["statistics"] = d.flag()
    if name == "group_norm":
        options["num_groups"] = math.gcd(x.shape[1], 6)
    return name, [x, *factors], options


def take(d):
    x = d.array(d.shape(empty=False), ANY)
    axis = d.choice([None, *[d.axis(x.shape)] * 3])
    count = max(1, min(1200, 50000 * np.size(x, axis) // x.size))
    shape = d.choice([(), (0,), (count,), (2, count // 3)])
    return "take", [x, d.indices(shape, np.size(x, axis))], {"axis": axis}


def gather(d):
    x = d.array(d.shape(empty=False), ANY)
    axis, shape = d.axis(x.shape), [d.choice([n, max(n - 1, 1)]) for n in x.shape]
    indices = d.indices(shape, x.shape[axis])
    if d.flag():
        return "gather", [x, indices], {"axis": axis}
    reduction = d.choice([None, "max", "min"])
    indices = indices if reduction else indices.take([0], axis)
    return "scatter", [x, indices, d.array(indices.shape, [x.dtype])], {"axis": axis, "reduction": reduction}


def by_rows(d):
    x = d.array(d.shape(empty=False), ANY)
    scatters = d.flag()
    batch = 0 if scatters else d.randrange(x.ndim)
    depth = d.randint(0, x.ndim - batch)
    indices = d.indices((*x.shape[:batch], 3, depth), np.array(x.shape[batch:][:depth], int))
    if not scatters:
        return "gather_nd", [x, indices], {"batch_dims": batch}
    reduction = d.choice(
        [None, "add", "mul", "max", "min", "add" if x.dtype.itemsize == 4 or x.dtype == bool else "mean"]
    )
    indices = indices if reduction else indices[:1]
    return (
        "scatter_nd",
        [x, indices, d.array((len(indices), *x.shape[depth:]), [x.dtype])],
        {"reduction": reduction},
    )


def slicing(d):
    x = d.array(d.shape(), ANY)
    axes = d.axes(x.shape)
    starts, stops = ([d.choice([0, 1, -1, 3, -3, 2**63 - 1, -(2**63)]) for _ in axes] for _ in range(2))
    steps = [d.choice([1, 2, -1, -3]) for _ in axes]
    return d.choice(
        [
            ("slice", [x], {"starts": starts, "stops": stops, "axes": axes, "steps": steps}),
            ("flip", [x], {"axis": axes}),
            ("tile", [x], {"reps": [d.randint(0, 5) // 2 for _ in range(d.randint(0, 4))]}),
        ]
    )


def padding(d):
    x = d.array(d.shape(empty=False), ANY)
    axes, mode = (
        d.axes(x.shape)[:2],
        d.choice(["constant", "constant", "edge", "reflect", "symmetric", "wrap"]),
    )
    widths = [d.randint(-(x.shape[axis] > 2), 5) for axis in axes * 2]
    value = d.choice([None, 1, d.array((1,), [x.dtype])])
    return "pad", [x, value], {"widths": widths, "axes": axes, "mode": mode}


def triangle(d):
    return d.choice(["triu", "tril"]), [d.array(d.shape(2), ANY)], {"k": d.choice([0, 1, -2, 2**40])}


def resize(d):
    mode = d.choice(["nearest", "linear", "cubic"])
    x = d.array((2, d.randint(1, 30), d.choice([1, 7, 12, 200])), ANY if mode == "nearest" else FLOATS)
    target = (
        {"sizes": [d.randint(0, 40), d.randint(1, 40)]} if d.flag() else {"scales": [0.5, d.choice([1, 2.5])]}
    )
    coordinates = d.choice(["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"])
    options = {
        "coordinates": d.choice([coordinates, coordinates, "asymmetric", "tf_crop_and_resize"]),
        "rounding": d.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
        "roi": [0.2113, -0.1371, 0.8717, 0.7319],
    }
    return "resize", [x], {"axes": [1, 2], "mode": mode, "antialias": d.flag(), **target, **options}


FAMILIES = [reduction, reduction, place_of_extreme, running_sum, softmax, norm, norm]
FAMILIES += [take, gather, by_rows, slicing, padding, triangle, resize]


def check(device, seed):
    d = Draw(seed)
    name, values, attributes = FAMILIES[seed % len(FAMILIES)](d)
    home = d.choice([None, device])
    operands = [laid_out(x, d.choice(["plain", *LAYOUTS]), home) if np.ndim(x) else x for x in values]
    limits = {"maxStorageBufferRange": max(values[0].nbytes // 48 * 16, 4096)} if d.random() < 0.3 else {}
    limits["maxPushConstantsSize"] = 128  # The least that Vulkan allows, so long params go in a uniform.
    with planned_as(device, d.choice(["cpu", "discrete"]), subgroups=d.random() < 0.8, **limits):
        assert_matches_reference(find(name), values, operands, **attributes)


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        try:
            check(shaderir.device.default_device(), seed)
        except Exception as error:
            print(seed, FAMILIES[seed % len(FAMILIES)].__name__, repr(error)[:400], flush=True)
