"""The files of kernels/, each specialised by a prelude of `const` and `alias` lines."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shaderir.ops.tensors import WGSL_TYPES, DType


class Program(NamedTuple):
    """What to compile. It belongs to no device."""

    name: str
    source: str
    entry_point: str | None = None
    overrides: tuple[tuple[str, float], ...] = ()
    passes: tuple[str, ...] = ("optimize",)
    bounds_checks: bool = True


@lru_cache(maxsize=1024, typed=True)
def program(
    *files: str,
    entry_point: str | None = None,
    passes: tuple[str, ...] = ("optimize",),
    enables: tuple[str, ...] = (),
    functions: str = "",
    **prelude: bool | int | float | str | DType,
) -> Program:
    """The named files of kernels/ as one shader, named after the first.

    A dtype or a str in `prelude` makes an `alias`, and anything else a `const`. `functions` is WGSL
    that the files call. Our kernels guard their own indices, so they get no bounds checks.
    """
    declarations = specialisation(prelude, enables)
    parts = [declarations, *map(_kernel_text, files), functions]
    source = "\n".join(part.rstrip("\n") + "\n" for part in parts if part)
    return Program(files[0], source, entry_point, (), passes, bounds_checks=False)


def specialisation(
    prelude: Mapping[str, bool | int | float | str | DType], enables: tuple[str, ...] = ()
) -> str:
    """The prelude as WGSL, with `enable f16` where a type needs it."""
    lines = []
    for name, value in prelude.items():
        if isinstance(value, np.dtype | str):
            lines.append(f"alias {name} = {value if isinstance(value, str) else WGSL_TYPES[value]};")
        else:
            lines.append(f"const {name} = {str(value).lower()};")
    half = ["f16"] if any("f16" in line for line in lines) else []
    return "\n".join([*(f"enable {name};" for name in dict.fromkeys([*half, *enables])), *lines])


def activations(names: Iterable[str]) -> str:
    """Those functions of activations.wgsl, and the ones that they call. The rest would slow a compile."""
    wanted, chosen = set(names), []
    for text in reversed(_kernel_text("activations").strip().split("\n\n")):  # Callers come last.
        if wanted.intersection(re.findall(r"^fn (\w+)", text, re.MULTILINE)):
            wanted.update(re.findall(r"(\w+)\(", text))
            chosen.append(text)
    return "\n\n".join(reversed(chosen))


@cache
def _kernel_text(file: str) -> str:
    return (Path(__file__).with_name("kernels") / f"{file}.wgsl").read_text(encoding="utf-8")
