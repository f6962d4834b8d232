"""A source with its compile options, which can be compiled again with more passes."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from shaderir.core.errors import ArgumentError
from shaderir.device.cache import DiskCache
from shaderir.host.shader import Shader

if TYPE_CHECKING:
    from shaderir.ir import Module
    from shaderir.transforms.registry import Step

# Listed from the folder, so that a cache hit need not import the compiler.
_OUR_PASSES = {
    file.stem.replace("_", "-") for file in (Path(__file__).parent.parent / "transforms").glob("*.py")
}


def steps_of(passes: object) -> tuple[Step, ...]:
    steps = tuple(passes) if isinstance(passes, Iterable) and not isinstance(passes, str) else (passes,)
    for step in steps:
        match step:
            case str() | (str(), Mapping()):
                continue
        raise ArgumentError(f"a pass is given by its name, or as (name, options), not as {step!r}")
    return cast("tuple[Step, ...]", steps)


class Recipe(NamedTuple):
    source: str | Module
    entry_point: str | None
    overrides: Mapping[str, float] | None
    path: str
    passes: tuple[Step, ...]
    bounds_checks: bool

    @property
    def key(self) -> tuple[str, str] | None:
        """None where the result depends on more than the recipe says: a module, or a pass of the user's."""
        names = (step.partition(":")[0] if isinstance(step, str) else step[0] for step in self.passes)
        if not isinstance(self.source, str) or not _OUR_PASSES.issuperset(names):
            return None
        return self.source, repr(self[1:])

    def compile(self, cache: DiskCache | None) -> Shader:
        key = self.key if cache else None
        if cache and key and (stored := cache.get(key)):
            shader: Shader = pickle.loads(stored)
            return shader
        from shaderir.compiler import compile

        shader = compile(
            self.source,
            self.entry_point,
            self.overrides,
            path=self.path,
            passes=self.passes,
            bounds_checks=self.bounds_checks,
        )
        if cache and key:
            cache.put(key, pickle.dumps(shader))
        return shader
