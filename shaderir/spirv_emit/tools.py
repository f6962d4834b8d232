"""SPIRV-Tools and SPIRV-Cross, as programs on PATH."""

import re
import subprocess
from collections.abc import Collection, Sequence

from shaderir.core.errors import ToolError
from shaderir.core.target import DEFAULT_TARGET, STANDARD_UNIFORM_LAYOUT, find_target

_INSTALL_CROSS = (
    "install SPIRV-Cross: `apt install spirv-cross`, `brew install spirv-cross`, or the Vulkan SDK"
)
_INSTALL_TOOLS = (
    "install SPIRV-Tools: `apt install spirv-tools`, `brew install spirv-tools`, "
    "`conda install -c conda-forge spirv-tools`, or the Vulkan SDK"
)
_VERSION = re.compile(r"^; Version: (1\.[0-6])\b", re.MULTILINE)

# For each language: the arguments that choose it, and a version that can express subgroups and f16.
CROSS_LANGUAGES = {
    "msl": (["--msl"], ["--msl-version", "20300"]),
    # HLSL has no point size, which every vertex entry point sets. The second argument drops it.
    "hlsl": (["--hlsl", "--hlsl-enable-compat"], ["--shader-model", "62", "--hlsl-enable-16bit-types"]),
    "glsl": ([], ["--version", "450", "--vulkan-semantics"]),
}


def validate(spirv: bytes, target: str = DEFAULT_TARGET, flags: Sequence[str] = ()) -> None:
    _run("spirv-val", spirv, "--target-env", find_target(target).name, *flags)


def layout_flags(features: Collection[str]) -> list[str]:
    """What the tools must be told before they accept a module that needs these features."""
    flags = {
        "scalarBlockLayout": "--scalar-block-layout",
        STANDARD_UNIFORM_LAYOUT: "--uniform-buffer-standard-layout",
    }
    return [flag for feature, flag in flags.items() if feature in features]


def assemble(text: str) -> bytes:
    """The SPIR-V version is that of the header that spirv-dis writes, or else that of our default target."""
    header = _VERSION.search(text)
    environment = f"spv{header[1]}" if header else DEFAULT_TARGET
    return _run("spirv-as", text.encode(), "--target-env", environment, "--preserve-numeric-ids", "-o", "-")


def disassemble(spirv: bytes) -> str:
    return _run("spirv-dis", spirv).decode(errors="replace")


def optimize(spirv: bytes, target: str = DEFAULT_TARGET, flags: Sequence[str] = ()) -> bytes:
    environment = f"--target-env={find_target(target).name}"
    return _run("spirv-opt", spirv, "-O", environment, *flags, "--preserve-bindings", "-o", "-")


def cross_compile(spirv: bytes, language: str, arguments: Sequence[str] | None = None) -> str:
    """The source of a module's one entry point in MSL, HLSL or GLSL. `arguments` replace our version."""
    choice, version = CROSS_LANGUAGES[language]
    given = version if arguments is None else arguments
    return _run("spirv-cross", spirv, *choice, *given, advice=_INSTALL_CROSS).decode(errors="replace")


def _run(program: str, spirv: bytes, *arguments: str, advice: str = _INSTALL_TOOLS) -> bytes:
    try:
        done = subprocess.run([program, *arguments, "-"], input=spirv, capture_output=True)
    except OSError as error:
        raise ToolError(f"cannot run {program} ({error.strerror}); {advice}") from None
    if done.returncode:
        raise ToolError(f"{program} refused the module:\n{done.stderr.decode(errors='replace').strip()}")
    return done.stdout
