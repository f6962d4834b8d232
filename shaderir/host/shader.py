"""The compiler's result. It pickles, and holds no IR."""

from dataclasses import dataclass

from shaderir.core.types import SubgroupMatrix
from shaderir.host.bindings import Interface
from shaderir.host.prints import PrintBuffer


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
    prints: PrintBuffer | None = None  # Where `print` writes, if the shader calls it.
    # The group and number of each binding that it reaches by an address in its immediate data instead.
    addressed: tuple[tuple[int, ...], ...] = ()
    # A module that is run as it came has these, under SPIR-V's names, for the runtime to check and to set.
    capabilities: frozenset[str] = frozenset()
    extensions: frozenset[str] = frozenset()
    specialization: tuple[tuple[int, bytes], ...] = ()  # The id and the value of each overridden constant.

    def __repr__(self) -> str:
        return f"<Shader {self.entry_point}: {len(self.spirv)} bytes of SPIR-V for {self.target}>"
