"""Reading shader text, and writing files whole or not at all."""

import errno
import os
import re
import stat
from pathlib import Path

from shaderir.core.errors import Error

_MAX_LINKS = 40  # As many as Linux follows.
_DESCRIPTOR_FOLDER = re.compile(r"/dev/fd|/proc/\d+(/task/\d+)?/fd")
# The mode is checked as well as the access, because root may write to a file that was made read-only.
_ANYONE_WRITES = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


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
    """Leaves an existing file as it was unless all of the new one is written.

    What is not ours to replace, such as a device or a file with several names, is written in place.
    """
    try:
        target = _follow_links(path)
        if _is_own_descriptor(target):
            # Opening the name again would lose the position, and the append mode, that the shell set.
            with open(int(target.name), "wb", closefd=False) as stream:
                stream.write(data)
        elif _is_descriptor(target):
            # Another process's position is out of reach. Appending loses nothing that it has written.
            with target.open("ab") as stream:
                stream.write(data)
        elif not target.exists():
            _replace(target, data, None)
        elif not (target.stat().st_mode & _ANYONE_WRITES and os.access(target, os.W_OK)):
            raise FileError(f"cannot write {path}: it is read-only")
        elif _is_ours_to_replace(target):
            _replace(target, data, target.stat().st_mode)
        else:
            target.write_bytes(data)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None


def _follow_links(path: Path) -> Path:
    """Follows one link at a time, so as to stop at a descriptor, which is a link to its file on Linux."""
    for _ in range(_MAX_LINKS):
        if _is_descriptor(path) or not path.is_symlink():
            return path
        path = path.parent / path.readlink()
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))


def _is_descriptor(path: Path) -> bool:
    """Whether the path names a file that some process has open, as /dev/fd/1 and /proc/1/fd/1 do."""
    folder = os.path.realpath(path.parent)
    return bool(_DESCRIPTOR_FOLDER.fullmatch(folder)) and path.name.isdecimal() and os.path.lexists(path)


def _is_own_descriptor(path: Path) -> bool:
    own_folders = map(os.path.realpath, ["/dev/fd", "/proc/thread-self/fd"])
    return _is_descriptor(path) and os.path.realpath(path.parent) in own_folders


def _is_ours_to_replace(path: Path) -> bool:
    """A new file in its place would have one name, and this user as its owner."""
    status = path.stat()
    is_own = os.name != "posix" or status.st_uid == os.geteuid()
    is_plain = stat.S_ISREG(status.st_mode) and status.st_nlink == 1
    return is_plain and is_own and os.access(path.parent, os.W_OK)


def _replace(path: Path, data: bytes, mode: int | None) -> None:
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        draft.write_bytes(data)
        if mode is not None:
            draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
