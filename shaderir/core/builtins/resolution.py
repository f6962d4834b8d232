"""Overload resolution, by the spec's section of that name."""

from functools import lru_cache
from operator import le

from shaderir.core.builtins.ranks import is_abstract
from shaderir.core.builtins.signatures import Overload, Template, ranks
from shaderir.core.builtins.table import TABLE
from shaderir.core.errors import Error
from shaderir.core.operators import Op
from shaderir.core.types import Type


class NoOverload(Error):
    """`candidates` holds the signatures that there are, as text; none for an unknown name."""

    def __init__(self, name: Op | str, arguments: tuple[Type, ...]) -> None:
        super().__init__(name, arguments)
        self.name, self.arguments = name, arguments

    @property
    def candidates(self) -> tuple[str, ...]:
        return TABLE[self.name].signatures if self.name in TABLE else ()

    def __str__(self) -> str:
        name = f"operator {self.name.symbol}" if isinstance(self.name, Op) else f"'{self.name}'"
        return f"no overload of {name} takes ({', '.join(map(str, self.arguments))})"


@lru_cache(maxsize=8192)
def resolve(
    name: Op | str,
    arguments: tuple[Type, ...],
    template: Template = (),
    constant: tuple[bool, ...] | None = None,
) -> Overload:
    """`constant` says which arguments are const-expressions; left out, all are."""
    all_constant = constant is None or all(constant)
    feasible = []
    for form in TABLE[name].forms if name in TABLE else ():
        for overload in form.propose(arguments, template):
            found = ranks(overload, arguments)
            if found is None or (not all_constant and any(map(is_abstract, overload.parameters))):
                continue
            if not any(found):
                return overload
            feasible.append((found, overload))
    for found, overload in feasible:
        if all(all(map(le, found, other)) for other, _ in feasible):
            return overload
    raise NoOverload(name, arguments)
