"""What a runtime must know of a compiled entry point. These records pickle, and hold no IR."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderir.core.layout import size_of
from shaderir.core.types import AccessMode, Space, SubgroupMatrix, Type

if TYPE_CHECKING:
    from shaderir.core.printing import PrintBuffer


@dataclass(frozen=True)
class Binding:
    """A storage, uniform or immediate variable. An immediate has no group and no binding number."""

    name: str
    group: int | None
    binding: int | None
    space: Space
    access: AccessMode
    type: Type

    @property
    def writable(self) -> bool:
        return self.access is AccessMode.READ_WRITE

    @property
    def min_size(self) -> int:
        """The fewest bytes that the variable can be bound to."""
        return size_of(self.type)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype with WGSL's offsets."""
        from shaderir.core.host import binding_dtype

        return binding_dtype(self.type)


@dataclass(frozen=True)
class Interface:
    """An entry point as its caller sees it, with overrides substituted."""

    entry_point: str
    workgroup_size: tuple[int, int, int]
    bindings: tuple[Binding, ...]
    unused_bindings: frozenset[str]  # Declared in the module, but not used by this entry point.
    workgroup_memory: int  # In bytes, counted as WebGPU does.


@dataclass(frozen=True)
class Shader(Interface):
    """A compiled entry point.

    `features` names what the device must offer: members of Vulkan's feature structs ("shaderFloat16"),
    and "subgroup" followed by a class of operations ("subgroupBallot").
    """

    spirv: bytes
    target: str
    features: frozenset[str]
    subgroup_matrices: frozenset[SubgroupMatrix]
    private_memory: int = 0  # Bytes of private and function variables, for each invocation.
    prints: "PrintBuffer | None" = None  # Where `print` writes, if the shader calls it.

    def __repr__(self) -> str:
        return f"<Shader {self.entry_point}: {len(self.spirv)} bytes of SPIR-V for {self.target}>"
