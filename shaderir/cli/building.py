"""The work of `shaderir compile`: one output file, or a folder of them for many shaders."""

import copy
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

import shaderir
from shaderir.cli import streams
from shaderir.cli.watching import watching
from shaderir.core.errors import ArgumentError, Error, did_you_mean
from shaderir.core.files import FileError
from shaderir.ir import Function, Module, Override
from shaderir.ir.usage import callees_first
from shaderir.spirv_emit import tools


@dataclass
class Builder:
    """Makes one output file at a time."""

    form: str
    one_module: bool
    validate: bool
    spirv_opt: bool
    cross_args: list[str] | None
    settings: dict[str, Any]  # Keyword arguments of `shaderir.compile`.
    watched: dict[str, bool]

    def write(self, output: str, module: Module, names: list[str], overrides: dict[str, float]) -> None:
        """With no names it takes the only entry point, or for one module all of them."""
        with watching(module, stderr=output == streams.STANDARD, show=None, **self.watched) as after_each:
            settings: dict[str, Any] = {**self.settings, "after_each": after_each}
            if self.one_module:
                shader, *_ = shaderir.compile_module(module, names or None, overrides, **settings).values()
            else:
                shader = shaderir.compile(module, names[0] if names else None, overrides, **settings)
        flags = tools.layout_flags(shader.features)
        spirv = tools.optimize(shader.spirv, shader.target, flags) if self.spirv_opt else shader.spirv
        if self.validate:
            tools.validate(spirv, shader.target, flags)
        if self.form == "spv":
            streams.write_bytes(output, spirv)
        elif self.form == "spvasm":
            streams.write_text(output, tools.disassemble(spirv))
        else:
            streams.write_text(output, tools.cross_compile(spirv, self.form, self.cross_args))


class FolderBuild:
    """Compiles many shaders into a folder. An error in one is reported, and the others are still written."""

    def __init__(self, builder: Builder, folder: Path) -> None:
        self.builder = builder
        self.folder = folder
        self.reports: set[str] = set()

    def run(self, shaders: Sequence[str], names: list[str], overrides: dict[str, float]) -> None:
        modules: dict[str, Module] = {}
        for shader in _distinct(shaders):
            with self.going_on_after_errors():
                modules[shader] = streams.read_module(shader)
        if not self.reports:  # After an error, the name may be in a file that could not be read.
            entries = [entry.name for module in modules.values() for entry in module.entry_points]
            _check_names("entry point", names, entries)
            _check_names("override", overrides, [key for m in modules.values() for key in _override_keys(m)])
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise FileError(
                f"cannot make the folder {streams.label(str(self.folder))}: {error.strerror}"
            ) from None
        for shader, module in modules.items():
            if not module.entry_points:
                click.echo(f"{streams.label(shader)}: warning: there is no entry point to compile", err=True)
            keys = _override_keys(module)
            own_overrides = {key: value for key, value in overrides.items() if key in keys}
            for label, chosen in self.outputs(_stem(shader), module, names):
                output = str(self.folder / f"{label}.{streams.suffix_of(self.builder.form)}")
                streams.refuse_overwrite(output, shader)
                with self.going_on_after_errors():
                    self.builder.write(
                        output, _part_for(module, chosen), [f.name for f in chosen], own_overrides
                    )
        if self.reports:
            click.get_current_context().exit(1)

    def outputs(self, stem: str, module: Module, names: list[str]) -> list[tuple[str, list[Function]]]:
        """The name of each of a shader's files, without its suffix, and the entry points that go into it."""
        chosen = [entry for entry in module.entry_points if not names or entry.name in names]
        if self.builder.one_module:
            return [(stem, chosen)] if chosen else []
        return [(f"{stem}.{entry.name}", [entry]) for entry in chosen]

    @contextmanager
    def going_on_after_errors(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            if click.get_current_context().find_root().params["traceback"]:
                raise
            # The entry points of one file often fail alike, and all do where a tool is missing.
            if error.report() not in self.reports:
                self.reports.add(error.report())
                click.echo(error.report(), err=True)


def _stem(shader: str) -> str:
    """GLSL keeps its suffix, as the stages of one program usually differ in nothing else."""
    return Path(shader).name if streams.is_glsl(shader) else Path(shader).stem


def _distinct(shaders: Sequence[str]) -> list[str]:
    """Each file once. Outputs are named after their shaders, so no two of those may have one name."""
    by_stem: dict[str, str] = {}
    for shader in shaders:
        if shader == streams.STANDARD:
            raise click.UsageError(
                "--output-dir names files after their shaders, and standard input has no name"
            )
        first = by_stem.setdefault(_stem(shader), shader)
        if os.path.realpath(first) != os.path.realpath(shader):
            both = f"{streams.label(first)} and {streams.label(shader)}"
            raise click.UsageError(
                f"{both} would be written to the same files; compile them into two folders"
            )
    return list(by_stem.values())


def _override_keys(module: Module) -> set[str]:
    """The names and ids by which the module's overrides can be set."""
    declared = [inst for inst in module.root if isinstance(inst, Override) and not inst.derived]
    return {str(key) for inst in declared for key in (inst.name, inst.id) if key is not None}


def _check_names(what: str, given: Iterable[str], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise ArgumentError(f"none of the shaders has the {what} '{name}'{did_you_mean(name, known)}")


def _part_for(module: Module, entries: list[Function]) -> Module:
    """A copy without the functions that others need. `compile` would copy and verify all for each output."""
    part = copy.copy(module)
    part.functions = callees_first(entries)
    return part.clone()
