"""Shader files that name the passes to run on them in a header comment."""

import re
from functools import partial
from pathlib import Path

import shaderir
from shaderir.core.errors import ArgumentError, Error
from shaderir.core.files import read_text
from shaderir.testing.golden import check_golden

_SETTING = re.compile(r"//\s*(passes|setup|load|emit):(.*)")


def header_of(path: Path) -> dict[str, list[str]]:
    """The settings in the comments that start the file, each a list of words."""
    settings: dict[str, list[str]] = {}
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line in filter(None, map(str.strip, file)):
            if not line.startswith("//"):
                break
            if found := _SETTING.fullmatch(line):
                settings.setdefault(found[1], []).extend(filter(None, map(str.strip, found[2].split(","))))
    return settings


def is_pass_file(path: Path) -> bool:
    return path.suffix in (".wgsl", ".ir") and path.is_file() and "passes" in header_of(path)


def pass_files(folder: str | Path) -> list[Path]:
    """The files under a folder that name passes."""
    return sorted(filter(is_pass_file, Path(folder).rglob("*")))


def check_pass_file(path: str | Path, *, update: bool | None = None) -> None:
    """Runs the passes that the file names, and compares the outcome with `<file>.expected`."""
    __tracebackhide__ = True
    check_golden(_outcome(Path(path)), f"{path}.expected", update=update)


def _outcome(path: Path) -> str:
    from shaderir.transforms import PassError, load, run
    from shaderir.transforms.runner import expand

    text, header = read_text(path), header_of(path)
    if "passes" not in header:
        raise ArgumentError(f"{path} does not start with a comment such as '// passes: optimize'")
    form = ", ".join(header.get("emit", ["ir"]))
    if form not in ("ir", "wgsl"):
        raise ArgumentError(f"{path}: 'emit' is ir or wgsl, not {form!r}")
    for script in header.get("load", ()):
        load(path.parent / script)
    setup, passes = header.get("setup", []), header["passes"]
    expand([*setup, *passes])  # A misspelt name fails the test, and is never recorded as expected.
    show = partial(shaderir.to_wgsl, keep_source=False) if form == "wgsl" else str
    sections = []
    try:
        module = (shaderir.ir.parse if path.suffix == ".ir" else shaderir.parse)(text, path.name)
        run(module, setup, verify_each=True)
        sections.append(("before" if passes else form, show(module)))
        if passes:
            run(module, passes, verify_each=True)
            sections.append((f"after {', '.join(passes)}", show(module)))
    except PassError:  # Nor is a crash, or a broken module.
        raise
    except Error as error:
        sections.append(("error", f"{error}\n"))
    return "\n".join(f"// ---- {title} ----\n{body}" for title, body in sections)
