"""Turns what `shaderir run` was given into a value for each binding of a kernel."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from shaderir.cli.pictures import Picture, as_texels
from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.core.layout import runtime_array, stride_of
from shaderir.core.texel_formats import FORMATS, WIDEST_FORMATS
from shaderir.core.types import U32, AccessMode, Array, Sampler, Texture
from shaderir.host.bindings import Binding
from shaderir.host.placement import innermost, is_raw_bytes
from shaderir.host.strides import Shape
from shaderir.host.values import HostValue, zeros_for


def check_known(names: Sequence[str], known: Sequence[str], what: str) -> None:
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known) or f"; there are: {', '.join(known) or 'none'}"
            raise ArgumentError(f"there is no {what} '{name}'{hint}")


class Arguments:
    """`values` go to the kernel, `results` are those that it may write, and `threads` is the grid."""

    def __init__(
        self,
        runner: Any,
        kernel: Any,
        inputs: Mapping[str, Any],
        outputs: list[str],
        given: Mapping[str, Any],
    ) -> None:
        """`runner` is a device or an interpreter, and `given` holds the command's options."""
        self._bindings: dict[str, Binding] = {binding.name: binding for binding in kernel.bindings}
        writable = {name: binding for name, binding in self._bindings.items() if binding.writable}
        shapes: Mapping[str, Shape] = given["shapes"]
        for name in outputs:
            if name in self._bindings and name not in writable:
                raise ArgumentError(f"'{name}' is read-only, so it cannot be an output")
        check_known([*outputs, *shapes], list(writable), "read_write binding")
        for name in writable:
            if name in inputs and name in shapes:
                raise ArgumentError(f"'{name}' has the shape of its --in, and takes no --shape")
            if outputs and name not in (*inputs, *outputs, *shapes):
                raise ArgumentError(
                    f"the binding '{name}' needs an --in, or an --out or --shape to start as zeros"
                )

        self.values = dict(inputs)
        for name, binding in self._bindings.items():
            if isinstance(binding.type, Sampler):
                self.values[name] = _sampler(runner, name, inputs.get(name, {}))
            elif name in inputs:
                self.values[name] = _converted(binding, inputs[name])

        groups = (*(given["workgroups"] or ()), 1, 1, 1)[:3]
        self.threads: Shape = given["threads"] or tuple(
            map(math.prod, zip(groups, kernel.workgroup_size, strict=True))
        )
        missing = [binding for name, binding in writable.items() if name not in inputs]
        size = self._size_of_first_texture() or self.threads
        for binding in missing:
            if isinstance(binding.type, Texture):
                self.values[binding.name] = _empty_texture(
                    binding, binding.type, shapes.get(binding.name), size
                )
        if not (given["threads"] or given["workgroups"]):
            self.threads = self._size_of_first_texture(written=True) or self.threads
        for binding in missing:
            if binding.name not in self.values:
                self.values[binding.name] = _zeros(binding, shapes.get(binding.name), math.prod(self.threads))
        self.results = {name: self.values[name] for name in writable}
        for name, binding in self._bindings.items():
            if binding.combined and name in inputs and (own := f"{name}_sampler") in inputs:
                self.values[name] = self.values[name], _sampler(runner, own, self.values.pop(own))

    def _size_of_first_texture(self, written: bool = False) -> Shape | None:
        """The texture's width, and then its height and its depth or layers where it has them."""
        for name, binding in self._bindings.items():
            array = self.values.get(name)
            if (
                isinstance(binding.type, Texture)
                and isinstance(array, np.ndarray)
                and (binding.writable or not written)
            ):
                sizes: Shape = array.shape[: _spatial_axes(binding.type)]
                return sizes[::-1]
        return None


def _spatial_axes(texture: Texture) -> int:
    return 3 if texture.arrayed else texture.axes


def _sampler(runner: Any, name: str, settings: object) -> object:
    if not isinstance(settings, dict):
        raise ArgumentError(f"""'{name}' is a sampler, so it takes JSON such as {{"mag_filter": "linear"}}""")
    return runner.sampler(**settings)


def _converted(binding: Binding, value: Any) -> Any:
    if isinstance(binding.type, Texture):
        return as_texels(value, binding.type) if isinstance(value, Picture) else value
    is_packed_picture = isinstance(value, Picture) and innermost(binding.type) is U32
    if (
        isinstance(value, np.ndarray)
        and not is_packed_picture
        and is_raw_bytes(binding.type, value.dtype, value.shape)
    ):
        # A uint8 file is often an image whose values were meant, and not a buffer's bytes.
        click.echo(
            f"warning: '{binding.name}' is {binding.type}, so its uint8 array is bound as raw bytes; "
            "to pass its values, save it with the binding's dtype",
            err=True,
        )
    if binding.writable and isinstance(value, int | float | list | dict):  # Results need an array to go to.
        packed = HostValue(replace(binding, access=AccessMode.READ), value).pack()
        value = _zeros(binding, None, _runtime_length(binding, packed.size))
        HostValue(binding, value).unpack(packed)
    return value


def _runtime_length(binding: Binding, nbytes: int) -> int:
    if not (tail := runtime_array(binding.type)):
        return 1
    offset, array = tail
    return (nbytes - offset) // stride_of(array)


def _zeros(binding: Binding, shape: Shape | None, count: int) -> NDArray[Any]:
    array = zeros_for(binding, math.prod(shape) if shape else max(count, 1))
    if not shape or not isinstance(binding.type, Array):
        return array
    if len(array) != math.prod(shape):
        raise ArgumentError(f"'{binding.name}' is {binding.type}, which does not have the shape {shape}")
    return array.reshape(shape + array.shape[1:])


def _empty_texture(binding: Binding, declared: Texture, shape: Shape | None, size: Shape) -> NDArray[Any]:
    """`shape` is in NumPy's order, with the width last. It defaults to `size`, which has the width first."""
    axes = _spatial_axes(declared)
    if shape and len(shape) != axes:
        names = ",".join(("DEPTH", "HEIGHT", "WIDTH")[-axes:])
        raise ArgumentError(f"'{binding.name}' is {declared}, so its --shape is {names}")
    format_ = FORMATS[declared.format or WIDEST_FORMATS[declared.element]]
    try:
        return np.zeros((*(shape or (*size, 1, 1)[:axes][::-1]), format_.channels), format_.dtype)
    except (MemoryError, ValueError) as error:
        raise ArgumentError(f"cannot make an array for '{binding.name}': {error}") from None
