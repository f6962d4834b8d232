"""What the table knows about one operator or builtin function."""

from collections.abc import Callable
from enum import Enum
from functools import cached_property
from typing import Any

from shaderir.core.builtins.signatures import Pattern, Signature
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
        self.convergent = uniformity not in (Uniformity.NONE, Uniformity.ATOMIC)
        self.const_arguments = const_arguments
        self.uniform_arguments = uniform_arguments
        self.templated = templated
        self.check = check
        self.domain = domain

    @cached_property
    def forms(self) -> list[Signature]:
        return [
            one for form in self._forms for one in (form.expand() if isinstance(form, Pattern) else [form])
        ]

    @property
    def signatures(self) -> tuple[str, ...]:
        name = f"operator {self.name.symbol} " if isinstance(self.name, Op) else self.name
        return tuple(name + form.text for form in self.forms)
