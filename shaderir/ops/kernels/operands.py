"""How the reduce and gather kernels address their tensors, which may have any rank and any strides.

A `Places` is a WGSL struct with one index for each tensor. `params.start` is the first elements' places, and
each axis has a `Places` of strides.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from shaderir.ops.dtypes import WgslType, in_memory
from shaderir.ops.expression import wgsl_function
from shaderir.ops.kernels.map import WIDE, in_vectors
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.params import Struct
from shaderir.ops.plan.tensor import Tensor, merge_axes


def merged_within(tensors: Sequence[Tensor], axes: Sequence[int], least: int = 1) -> list[Tensor]:
    """Views of those axes alone, merged. Leading axes of length 1 bring their number up to `least`."""
    merged = merge_axes([tensor.permuted(axes) for tensor in tensors])
    spare = max(least - merged[0].ndim, 0)
    return [x.viewed((1,) * spare + x.shape, (0,) * spare + x.strides) for x in merged]


def width_for(lead: Tensor, others: Sequence[Tensor]) -> int:
    """A kernel takes vectors if `lead` lies in them, and each other tensor does too or repeats an element."""
    return WIDE if in_vectors(lead) and all(in_vectors(x) or not x.strides[-1] for x in others) else 1


def bindings(items: Mapping[str, object], written: str = "") -> str:
    """Declares arrays of those items, from binding 1 on. Binding 0 is for a kernel's own file."""
    lines = []
    for number, (name, item) in enumerate(items.items(), 1):
        access = "read_write" if name == written else "read"
        lines.append(f"@group(0) @binding({number}) var<storage, {access}> {name}: array<{item}>;")
    return "\n".join(lines)


class Operands:
    """Named tensors of one shape, whose last axis goes in steps of `width` elements."""

    def __init__(self, p: PlanBuilder, tensors: Mapping[str, Tensor], width: int) -> None:
        self._tensors, self._width = tensors, width
        self.units = {name: width if tensor.strides[-1] else 1 for name, tensor in tensors.items()}
        *outer, last = next(iter(tensors.values())).shape
        self.lengths = (*outer, last // width)
        starts = {name: p.offset(tensor) // self.units[name] for name, tensor in tensors.items()}
        self.fields: dict[str, int | Struct] = {"start": Struct("Places", **starts)}
        for axis, length in enumerate(self.lengths):
            step = width if axis == len(outer) else 1
            strides = {name: x.strides[axis] * step // self.units[name] for name, x in tensors.items()}
            self.fields |= {f"length{axis}": length, f"strides{axis}": Struct("Places", **strides)}

    def item_type(self, name: str) -> WgslType:
        return in_memory(self._tensors[name].dtype, self.units[name])

    def load(self, name: str, places: str = "at") -> str:
        item = f"{name}[{places}.{name}]"
        return item if self.units[name] == self._width else f"vec{self._width}({item})"

    def locator(self, name: str, axes: range) -> str:
        """A WGSL function that moves places on by `count` items, in C order over those axes."""
        statements = ["var at = origin;", "var rest = count;"]
        for axis in reversed(axes):
            if axis == axes[0]:
                statements.append(f"let c{axis} = rest;")
            else:
                statements.append(f"let next{axis} = rest / params.length{axis};")
                statements.append(f"let c{axis} = rest - next{axis} * params.length{axis};")
                statements.append(f"rest = next{axis};")
            statements += [f"at.{x} += c{axis} * params.strides{axis}.{x};" for x in self._tensors]
        return wgsl_function(f"{name}(origin: Places, count: u32) -> Places", [*statements, "return at;"])
