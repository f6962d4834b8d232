"""An entry point's bindings and workgroup size, for a runtime. These records pickle, and hold no IR."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.core.layout import size_of
from shaderir.core.types import AccessMode, Space, Texture, Type
from shaderir.host.placement import binding_dtype


@dataclass(frozen=True)
class Binding:
    """A variable that the host supplies. An immediate has no group and no binding number.

    A texture or a sampler is in the handle space, and its `type` says all about it.
    """

    name: str
    group: int | None
    binding: int | None
    space: Space
    access: AccessMode
    type: Type
    # The rest are only for shaders that came as SPIR-V.
    aliases: tuple[Type, ...] = ()  # The types of other variables on this binding. An array may fit any.
    combined: bool = False  # A texture and its sampler in one descriptor.
    count: int = 1  # The length of an array of descriptors, each of `type`; 0 if the caller decides it.

    @property
    def writable(self) -> bool:
        return self.type.writable if isinstance(self.type, Texture) else self.access is AccessMode.READ_WRITE

    @property
    def min_size(self) -> int:
        """The fewest bytes that the variable can be bound to; 0 for a texture or a sampler."""
        return size_of(self.type) if self.space.host_shared else 0

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype of a buffer, with WGSL's offsets."""
        return binding_dtype(self.type)


@dataclass(frozen=True)
class Interface:
    """An entry point as its caller sees it, with overrides substituted."""

    entry_point: str
    workgroup_size: tuple[int, int, int]  # (1, 1, 1) for a vertex or fragment shader.
    bindings: tuple[Binding, ...]
    unused_bindings: frozenset[str]  # Declared in the module, but not used by this entry point.
    workgroup_memory: int  # In bytes, counted as WebGPU does.
    _: KW_ONLY
    stage: str = "compute"
    subgroup_size: int | None = None  # What `@subgroup_size` asks for. The pipeline must be made with it.
    # The name of each texture that is sampled, with that of a sampler which is used on it.
    sampled_pairs: frozenset[tuple[str, str]] = frozenset()

    def check_runnable(self, subgroup_size: int | None) -> None:
        """Raises unless the entry point can be dispatched, with the subgroup size that a caller asks for."""
        if self.stage != "compute":
            raise ArgumentError(f"'{self.entry_point}' is a {self.stage} shader; only compute shaders run")
        if len({self.subgroup_size, subgroup_size} - {None}) > 1:
            raise ArgumentError(
                f"'{self.entry_point}' has @subgroup_size({self.subgroup_size}), "
                f"so it cannot run with subgroup_size={subgroup_size}"
            )
