"""SPIRV-Tools, as programs on PATH."""

import subprocess

from shaderir.core.errors import ToolError
from shaderir.core.target import DEFAULT_TARGET, find_target

_HOW_TO_INSTALL = (
    "install SPIRV-Tools: `apt install spirv-tools`, `brew install spirv-tools`, "
    "`conda install -c conda-forge spirv-tools`, or the Vulkan SDK"
)


def validate(spirv: bytes, target: str = DEFAULT_TARGET) -> None:
    _run("spirv-val", spirv, "--target-env", find_target(target).name)


def disassemble(spirv: bytes) -> str:
    return _run("spirv-dis", spirv).decode(errors="replace")


def optimize(spirv: bytes, target: str = DEFAULT_TARGET) -> bytes:
    return _run(
        "spirv-opt", spirv, "-O", f"--target-env={find_target(target).name}", "--preserve-bindings", "-o", "-"
    )


def _run(program: str, spirv: bytes, *arguments: str) -> bytes:
    try:
        done = subprocess.run([program, *arguments, "-"], input=spirv, capture_output=True)
    except OSError as error:
        raise ToolError(f"cannot run {program} ({error.strerror}); {_HOW_TO_INSTALL}") from None
    if done.returncode:
        raise ToolError(f"{program} refused the module:\n{done.stderr.decode(errors='replace').strip()}")
    return done.stdout
