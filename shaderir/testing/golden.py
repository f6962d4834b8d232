"""Compares text with the file that holds what it should be."""

import difflib
from pathlib import Path

from shaderir.core.errors import Error
from shaderir.core.files import read_text, write_atomically

updating = False  # Set by `pytest --update-golden`.


class GoldenMismatch(Error, AssertionError):
    """The text is not what its golden file holds."""


def check_golden(text: str, path: str | Path, *, update: bool | None = None) -> None:
    """Raises GoldenMismatch, with a diff, unless the file holds the text. When updating, makes it so."""
    __tracebackhide__ = True
    path = Path(path)
    text = text.removesuffix("\n") + "\n"
    expected = read_text(path) if path.exists() else None
    if text == expected:
        return
    if updating if update is None else update:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, text.encode())
    elif expected is None:
        raise GoldenMismatch(f"{path} does not exist; `pytest --update-golden` writes this to it:\n{text}")
    else:
        diff = difflib.unified_diff(expected.split("\n"), text.split("\n"), "expected", "actual", lineterm="")
        advice = "if the change is right, `pytest --update-golden` records it"
        raise GoldenMismatch("\n".join([f"{path} differs; {advice}", *diff]))
