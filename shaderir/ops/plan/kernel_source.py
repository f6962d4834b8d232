"""Our kernels' WGSL files, each specialised by a prelude of `const` and `alias` lines."""

from __future__ import annotations

from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from shaderir.core.options import OURS
from shaderir.ops.dtypes import WgslType


class KernelSource(NamedTuple):
    """What to compile. It belongs to no device."""

    name: str
    wgsl: str
    entry_point: str | None = None
    overrides: tuple[tuple[str, float], ...] = ()
    passes: tuple[str, ...] = ("optimize",)
    bounds_checks: bool = True
    zero_workgroup_memory: bool = True
    enables: tuple[str, ...] = ()  # The extensions that one of our own kernels enables.


def built_in(*passes: str) -> tuple[str, ...]:
    """The passes under the names that a user's pass cannot hide."""
    return tuple(OURS + name for name in passes)


@lru_cache(maxsize=1024, typed=True)
def kernel_source(
    *files: Path,
    entry_point: str | None = None,
    passes: tuple[str, ...] = ("optimize",),
    enables: tuple[str, ...] = (),
    generated: str = "",
    **prelude: bool | int | float | WgslType,
) -> KernelSource:
    """The files as one shader, named after the first, followed by the `generated` WGSL.

    A type in `prelude` becomes an `alias`, and anything else a `const`. Our kernels guard their own
    indices and write workgroup memory before they read it, so they get neither checks nor zeroing.
    """
    extensions, declarations = list(enables), []
    for name, value in prelude.items():
        if isinstance(value, WgslType):
            extensions += value.enables
            declarations.append(f"alias {name} = {value};")
        else:
            declarations.append(f"const {name} = {str(value).lower()};")
    enabled = tuple(dict.fromkeys(extensions))
    header = "\n".join([*(f"enable {name};" for name in enabled), *declarations])
    parts = [header, *map(_text, files), generated]
    wgsl = "\n".join(part.rstrip("\n") + "\n" for part in parts if part)
    return KernelSource(
        files[0].stem,
        wgsl,
        entry_point,
        (),
        built_in(*passes),
        bounds_checks=False,
        zero_workgroup_memory=False,
        enables=enabled,
    )


@cache
def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8")
