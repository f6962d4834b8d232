"""The files that hold arrays: `.npy`, and PNG for `shaderir run`."""

import io
import json
import os
import re
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from shaderir.cli import pictures, streams
from shaderir.core.files import FileError

_JSON = re.compile(r"\s*(?:[\[{]|-?\.?[0-9]|-?Infinity$|NaN$|true$|false$)")


def read_array(name: str, or_picture: bool = False) -> NDArray[Any]:
    """Never unpickles."""
    with streams.opened(name) as file:
        stream = file if file.seekable() else io.BytesIO(file.read())
        start = stream.read(len(np.lib.format.MAGIC_PREFIX))
        stream.seek(-len(start), io.SEEK_CUR)
        if or_picture and start == pictures.PNG_MAGIC[: len(np.lib.format.MAGIC_PREFIX)]:
            return pictures.read_png(stream, streams.label(name))
        if or_picture and name.lower().endswith(".png"):
            raise FileError(f"{streams.label(name)} is not a PNG, in spite of its name")
        if start != np.lib.format.MAGIC_PREFIX:
            cause = "is empty" if not start else "is an .npz archive" if start[:2] == b"PK" else "is not one"
            hint = "; a picture must be a PNG" if or_picture and cause == "is not one" else ""
            raise FileError(f"expected a .npy file from numpy.save, and {streams.label(name)} {cause}{hint}")
        try:
            if _holds_objects(stream):
                cause = "it holds Python objects, which are never unpickled"
            else:
                array: NDArray[Any] = np.lib.format.read_array(stream, allow_pickle=False)
                return array
        except Exception as error:  # NumPy lets through whatever evaluating a damaged header raises.
            cause = f"it is damaged ({error})"
    raise FileError(f"cannot read {streams.label(name)}: {cause}")


def _holds_objects(stream: IO[bytes]) -> bool:
    """Reads the header, and goes back to before it."""
    start = stream.tell()
    formats = np.lib.format
    # Version 3 differs from 2 only in how the names of fields are encoded.
    first_version = formats.read_magic(stream) == (1, 0)
    _, _, dtype = (formats.read_array_header_1_0 if first_version else formats.read_array_header_2_0)(stream)
    stream.seek(start)
    return bool(dtype.hasobject)


def write_array(name: str, array: NDArray[Any]) -> None:
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=False)
    streams.write_bytes(name, stream.getvalue())


def read_value(text: str) -> Any:
    """What `--in` names: a .npy, PNG or .json file, or JSON itself."""
    is_file = text.lower().endswith(".json")
    if not (is_file or _JSON.match(text)) or (not is_file and os.path.exists(text)):
        return read_array(text, or_picture=True)
    try:
        return json.loads(streams.read_text(text) if is_file else text)
    except (ValueError, RecursionError) as error:
        if text.lower().endswith((".npy", ".png")):
            return read_array(text, or_picture=True)
        raise FileError(f"{streams.label(text)[:60]} is not valid JSON: {error}") from None
