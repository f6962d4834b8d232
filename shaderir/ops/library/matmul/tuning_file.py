"""The winners of `shaderir tune`, in one file for each device and driver."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from shaderir.core.files import FileError, read_text, write_atomically

if TYPE_CHECKING:
    from shaderir.device import DeviceInfo

VERSION = 1


def path_for(info: DeviceInfo) -> Path:
    """Not among the caches, which may be cleared at any time: tuning takes minutes to repeat."""
    folder = os.environ.get("SHADERIR_DATA_DIR") or user_data_path("shaderir", appauthor=False)
    return Path(folder) / "tuning" / f"{info.key}.json"


def parse(text: str) -> dict[str, str]:
    """The name of the winning variant for each kind of product. Raises ValueError."""
    match json.loads(text):
        case {"version": version} if version != VERSION:
            raise ValueError(f"it has version {version!r}, but this shaderir reads version {VERSION}")
        case {"version": _, "matmul": dict(winners)} if all(
            isinstance(name, str) for name in winners.values()
        ):
            return winners
    raise ValueError("it is not a tuning file")


def load(info: DeviceInfo) -> dict[str, str]:
    """The device's winners. A file that cannot be used costs a warning, and the defaults apply."""
    path = path_for(info)
    try:
        return parse(read_text(path)) if path.exists() else {}
    except (FileError, OSError, RecursionError, ValueError) as error:
        warnings.warn(f"ignoring {path}: {error}; run `shaderir tune` again, or delete it", stacklevel=1)
        return {}


def save(info: DeviceInfo, winners: Mapping[str, str]) -> Path:
    """Adds to the winners that the device has."""
    path = path_for(info)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None
    content = {"version": VERSION, "device": info.summary, "matmul": load(info) | dict(winners)}
    write_atomically(path, (json.dumps(content, indent=2) + "\n").encode())
    return path
