"""The files that commands read and write, where `-` is standard input or output."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

import shaderir
from shaderir.core.errors import ToolError
from shaderir.core.files import FileError, not_utf8, write_atomically
from shaderir.spirv_format import MAGIC_BYTES

if TYPE_CHECKING:
    from rich.console import Console

    from shaderir.ir import Module

STANDARD = "-"
MAX_TEXT_BYTES = 32 << 20
_WRITERS = {
    **dict.fromkeys(["ir", "wgsl"], "transform"),
    **dict.fromkeys(["spv", "spvasm", "msl", "hlsl", "glsl"], "compile"),
}
_SUFFIXES = {"msl": "metal"}  # Where a form's usual suffix is not its name.
_GLSL_SUFFIXES = (".comp", ".vert", ".frag")
_OTHER_LANGUAGES = {
    ".glsl": "GLSL is known by a suffix that names its stage, so rename it to .comp, .vert or .frag",
    ".hlsl": "compile HLSL to a .spv file first, with `dxc -spirv`",
    ".slang": "compile Slang to a .spv file first, with `slangc -target spirv`",
}
_IR_HEADER = re.compile(r"(?:\s|//.*)*+shaderir[ \t]+[0-9]")


def label(name: str) -> str:
    return "<stdin>" if name == STANDARD else click.format_filename(name)


@contextmanager
def opened(name: str) -> Iterator[BinaryIO]:
    try:
        if name == STANDARD:
            if sys.stdin is None:
                raise FileError("cannot read <stdin>: it is closed")
            yield sys.stdin.buffer
        else:
            with open(name, "rb") as file:
                yield file
    except OSError as error:
        cause = "it is a folder" if os.path.isdir(name) else error.strerror
        raise FileError(f"cannot read {label(name)}: {cause}") from None


def _read_bytes(name: str) -> bytes:
    with opened(name) as file:
        data = file.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise FileError(f"{label(name)} is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB")
    return data


def _decoded(data: bytes, name: str) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise not_utf8(label(name), error) from None
    if not text.strip():
        raise FileError(f"{label(name)} is empty")
    return text


def read_text(name: str) -> str:
    return _decoded(_read_bytes(name), name)


def is_glsl(name: str) -> bool:
    return name.lower().endswith(_GLSL_SUFFIXES)


def read_shader(name: str) -> str | bytes:
    """WGSL or IR as text. SPIR-V, its assembly and GLSL as the bytes of a SPIR-V module."""
    data, suffix = _read_bytes(name), Path(name).suffix.lower()
    given = click.get_current_context().meta
    defines, includes = given.get("defines", ()), given.get("includes", ())
    if (defines or includes) and not is_glsl(name):
        click.echo(f"{label(name)}: warning: -D and -I apply only to .comp, .vert and .frag files", err=True)
    if data.startswith(MAGIC_BYTES) or (data and suffix == ".spv"):
        return data
    text = _decoded(data, name)
    if is_glsl(name):
        from shaderir.spirv_read.glslang import compile_glsl

        return compile_glsl(name, defines, includes)
    if suffix == ".spvasm" or text.startswith("; SPIR-V"):
        from shaderir.spirv_emit.tools import assemble

        try:
            return assemble(text)
        except ToolError as error:
            raise FileError(f"cannot read {label(name)}: {error}") from None
    return text


def spirv_label(name: str) -> str:
    """Lines in messages count a module's instructions, so they must not pass for lines of a text file."""
    return label(name) if name.lower().endswith(".spv") else f"{label(name)} (as SPIR-V)"


def parse_shader(shader: str | bytes, name: str) -> Module:
    """IR text is known by its file's suffix, or by its first line."""
    if isinstance(shader, bytes):
        return shaderir.from_spirv(shader, spirv_label(name))
    is_ir = name.endswith(".ir") or _IR_HEADER.match(shader)
    try:
        return (shaderir.ir.parse if is_ir else shaderir.parse)(shader, label(name))
    except shaderir.CompileError:
        if advice := _OTHER_LANGUAGES.get(Path(name).suffix.lower()):
            raise FileError(f"{label(name)} is not WGSL: {advice}") from None
        raise


def read_module(name: str, shader: str | bytes | None = None) -> Module:
    """Also shows the shader's warnings."""
    module = parse_shader(read_shader(name) if shader is None else shader, name)
    for warning in module.warnings:
        click.echo(warning, err=True)
    return module


def write_bytes(name: str, data: bytes) -> None:
    if name != STANDARD:
        if not os.path.basename(name):
            raise FileError(f"cannot write '{label(name)}': name a file, not a folder")
        write_atomically(Path(name), data)
        return
    if sys.stdout is None:
        raise FileError("cannot write to standard output: it is closed")
    try:
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        abandon_stdout()
        raise FileError(f"cannot write to standard output: {error.strerror}") from None


def abandon_stdout() -> None:
    """After a failed write, so that Python's last flush does not complain as well."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def write_text(name: str, text: str) -> None:
    write_bytes(name, text.encode(errors="replace"))


def write_json(name: str, value: Any) -> None:
    import json

    write_text(name, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def refuse_terminal(name: str, what: str) -> None:
    if name == STANDARD and sys.stdout and sys.stdout.isatty():
        raise click.UsageError(f"{what} is binary, and is not written to a terminal; name a file")


def refuse_overwrite(output: str, source: str) -> None:
    files = [name for name in (output, source) if name != STANDARD and os.path.isfile(name)]
    if len(files) == 2 and os.path.samefile(*files):
        raise click.UsageError(f"the output would overwrite {label(source)}; name another file")


def choose_form(emit: str | None, output: str, forms: tuple[str, ...]) -> str:
    """What `--emit` says, or else the output's suffix, or else the first of the command's forms."""
    suffix = Path(output).suffix.lower()[1:]
    form = next((form for form, usual in _SUFFIXES.items() if usual == suffix), suffix)
    if not emit and form in _WRITERS and form not in forms:
        raise click.UsageError(f"a .{suffix} file is written by `shaderir {_WRITERS[form]}`")
    return emit or (form if form in forms else forms[0])


def suffix_of(form: str) -> str:
    return _SUFFIXES.get(form, form)


def console(stderr: bool = False) -> Console:
    """Text that is printed with it stays as it is: nothing in it is read as markup."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)
