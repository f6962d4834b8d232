"""Reading shader text, and writing files whole or not at all."""

import os
from pathlib import Path

from shaderir.core.errors import Error


class FileError(Error):
    """A file cannot be read or written."""


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise not_utf8(str(path), error) from None
    except OSError as error:
        cause = "it is a folder" if path.is_dir() else error.strerror
        raise FileError(f"cannot read {path}: {cause}") from None


def not_utf8(name: str, error: UnicodeDecodeError) -> FileError:
    line = error.object.count(b"\n", 0, error.start) + 1
    byte = error.object[error.start]
    return FileError(f"{name} is not UTF-8 text (byte {byte:#04x} on line {line}); save it as UTF-8")


def write_atomically(path: Path, data: bytes) -> None:
    """Leaves an existing file as it was unless all of the new one is written."""
    try:
        if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
            path.write_bytes(data)
            return
        target = path.resolve()
        draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
        try:
            draft.write_bytes(data)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None
