"""A source with its compile options. A kernel keeps it, to be compiled again with more passes."""

from __future__ import annotations

import pickle
from typing import TYPE_CHECKING, NamedTuple

from shaderir.core.options import OURS, CompileOptions
from shaderir.device.cache import DiskCache
from shaderir.host.shader import Shader

if TYPE_CHECKING:
    from shaderir.ir import Module


class Recipe(NamedTuple):
    """It imports the compiler only to compile, so that a process whose kernels are cached starts quickly."""

    source: str | Module
    options: CompileOptions

    @property
    def key(self) -> tuple[str, str] | None:
        """What caches know the result by. A module has no key."""
        return (self.source, repr(tuple(self.options))) if isinstance(self.source, str) else None

    @property
    def is_cacheable(self) -> bool:
        """Whether the key decides the result. It does not where a name may come to mean a user's pass."""
        from shaderir.transforms.catalog import RESERVED

        return self.key is not None and all(n in RESERVED or n.startswith(OURS) for n in self._pass_names)

    @property
    def own_passes_end(self) -> int:
        """The position after the last of the passes that is not built in, or 0 if all are."""
        from shaderir.transforms.registry import is_built_in

        return max((end for end, name in enumerate(self._pass_names, 1) if not is_built_in(name)), default=0)

    @property
    def _pass_names(self) -> list[str]:
        return [step.partition(":")[0] if isinstance(step, str) else step[0] for step in self.options.passes]

    def find(self, cache: DiskCache | None) -> Shader | None:
        stored = cache.get(self.key) if cache and isinstance(self.source, str) else None
        shader: Shader | None = pickle.loads(stored) if stored else None
        return shader

    def compile(self, cache: DiskCache | None) -> Shader:
        """Compiles anew, and leaves the result in the cache for `find`."""
        from shaderir.compiler import compile_with

        shader = compile_with(self.source, self.options)
        if cache and self.is_cacheable:
            cache.put(self.key, pickle.dumps(shader))
        return shader
