"""What the table knows about one operator or builtin function."""

from collections.abc import Callable
from enum import Enum
from functools import cached_property
from typing import Any

from shaderir.core.builtins.signatures import Overload, Pattern, Signature
from shaderir.core.operators import Op

STAGES = frozenset(["compute", "fragment", "vertex"])


class Effect(Enum):
    PURE = "pure"
    READS = "reads memory"
    WRITES = "writes memory"  # And may read it.
    BARRIER = "barrier"


class Uniformity(Enum):
    """Which of the uniformity analysis's rules applies to a call."""

    NONE = "none"  # The result is as uniform as the arguments.
    ATOMIC = "atomic"
    TEXEL_LOAD = "texel load"  # As NONE, unless the texture is also written.
    BARRIER = "barrier"
    UNIFORM_LOAD = "uniform load"
    DERIVATIVE = "derivative"
    SUBGROUP = "subgroup"
    SUBGROUP_MATRIX = "subgroup matrix"


class Entry:
    """`check` refuses arguments that are known before the shader runs; it gets None for the others.
    `domain` refuses those of a call that is evaluated whole."""

    def __init__(
        self,
        name: Op | str,
        *forms: Pattern | Signature,
        must_use: bool = True,
        stages: frozenset[str] = STAGES,
        enable: str | None = None,
        effect: Effect = Effect.PURE,
        uniformity: Uniformity = Uniformity.NONE,
        const_arguments: tuple[int, ...] = (),
        const_names: tuple[str, ...] = (),
        uniform_arguments: tuple[int, ...] = (),
        templated: bool = False,
        check: Callable[..., None] | None = None,
        domain: Callable[..., Any] | None = None,
    ) -> None:
        self.name = name
        self._forms = forms
        self.const = forms[0].run is not None
        self.must_use = must_use
        self.stages = stages
        self.enable = enable
        self.effect = effect
        self.uniformity = uniformity
        # Whether the outcome depends on which other invocations make the call together.
        self.convergent = uniformity not in (Uniformity.NONE, Uniformity.ATOMIC, Uniformity.TEXEL_LOAD)
        self.const_arguments = const_arguments
        self.const_names = const_names  # The same by name, for parameters whose position varies.
        self.uniform_arguments = uniform_arguments
        self.templated = templated
        self.check = check
        self.domain = domain

    def constant_positions(self, overload: Overload) -> list[int]:
        """Which of an overload's arguments must be const-expressions."""
        named = [position for position, name in enumerate(overload.names) if name in self.const_names]
        return [*self.const_arguments, *named]

    @cached_property
    def forms(self) -> list[Signature]:
        return [
            one for form in self._forms for one in (form.expand() if isinstance(form, Pattern) else [form])
        ]

    @property
    def signatures(self) -> tuple[str, ...]:
        name = f"operator {self.name.symbol} " if isinstance(self.name, Op) else self.name
        return tuple(name + (text if isinstance(text, str) else text()) for text, _, _ in self.forms)
