"""GLSL to SPIR-V, by Khronos's glslang as a program on PATH."""

import codecs
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from shaderir.core.diagnostics import CompileError, Diagnostic, Source, Span
from shaderir.core.errors import ToolError
from shaderir.core.files import FileError, read_text

_PROGRAMS = ("glslang", "glslangValidator")  # The second is its name before version 12.3.
_HOW_TO_INSTALL = (
    "install it: `apt install glslang-tools`, `brew install glslang`, "
    "`conda install -c conda-forge glslang`, or the Vulkan SDK"
)
# Some GLSL needs SPIR-V 1.5, such as a broadcast from a lane that is not a constant.
_TARGET = "vulkan1.2"
# glslc, which most projects build with, has #include turned on.
_PREAMBLE = "#extension GL_GOOGLE_include_directive : enable"
# The last error that glslang gives only says that it has stopped.
_ERROR = re.compile(
    r"ERROR: (.+?):(\d+): (?!'' : compilation terminated)(?:'' : )?\s*(.*?)\s*$", re.MULTILINE
)


def compile_glsl(path: str, defines: Sequence[str] = (), includes: Sequence[str] = ()) -> bytes:
    """The file's suffix gives its stage. The module holds the source, so that messages can show its lines."""
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if program is None:
        raise ToolError(f"{path} is GLSL, which needs the program glslang; {_HOW_TO_INSTALL}")
    options = [f"-D{define}" for define in defines] + [f"-I{folder or os.curdir}" for folder in includes]
    operand = os.path.join(os.curdir, path) if path.startswith("-") else path
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "shader.spv")
        fixed = ["-g", "--target-env", _TARGET, "-S", Path(path).suffix[1:].lower(), f"-P{_PREAMBLE}"]
        done = subprocess.run([program, *fixed, *options, "-o", output, operand], capture_output=True)
        if done.returncode == 0:
            return output.read_bytes()
    log = (done.stdout + done.stderr).decode(errors="replace")
    errors = [Diagnostic(*_located(operand, *found.groups())) for found in _ERROR.finditer(log)]
    raise CompileError(errors or [Diagnostic(f"glslang refused {path}:\n{log.strip()}")])


def _located(main: str, path: str, line: str, message: str) -> tuple[str, Span | None]:
    """A #line directive can make the place one that does not exist."""
    with suppress(FileError):
        source = Source(read_text(Path(path)) if os.path.isfile(path) else "", path)
        starts_an_include = bool(source.text) and line == "1" and not os.path.samefile(path, main)
        if starts_an_include and Path(path).read_bytes().startswith(codecs.BOM_UTF8):
            message = "glslang cannot include a file that starts with a byte order mark; save it without one"
        if source.text and 0 < int(line) <= len(source.lines):
            return message, source.line_span(int(line))
    return f"{path}:{line}: {message}", None
