"""`.npy` files."""

import io
import json
import os
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderir.cli import streams
from shaderir.core.files import FileError

_JSON = re.compile(r"\s*(?:[\[{]|-?\.?[0-9]|-?Infinity$|NaN$|true$|false$)")


def read_array(name: str) -> NDArray[Any]:
    """Never unpickles."""
    with streams.opened(name) as file:
        stream = file if file.seekable() else io.BytesIO(file.read())
        start = stream.read(len(np.lib.format.MAGIC_PREFIX))
        if start != np.lib.format.MAGIC_PREFIX:
            cause = "is empty" if not start else "is an .npz archive" if start[:2] == b"PK" else "is not one"
            raise FileError(f"expected a .npy file from numpy.save, and {streams.label(name)} {cause}")
        stream.seek(-len(start), io.SEEK_CUR)
        try:
            array: NDArray[Any] = np.lib.format.read_array(stream, allow_pickle=False)
        except Exception as error:  # NumPy lets through whatever evaluating a damaged header raises.
            pickled = "allow_pickle=False" in str(error)
            cause = (
                "it holds Python objects, which are never unpickled"
                if pickled
                else f"it is damaged ({error})"
            )
            raise FileError(f"cannot read {streams.label(name)}: {cause}") from None
    return array


def write_array(name: str, array: NDArray[Any]) -> None:
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=False)
    streams.write_bytes(name, stream.getvalue())


def read_value(text: str) -> Any:
    """What `--in` names: a .npy file, a .json file, or JSON itself."""
    is_file = text.lower().endswith(".json")
    if not (is_file or _JSON.match(text)) or (not is_file and os.path.exists(text)):
        return read_array(text)
    try:
        return json.loads(streams.read_text(text) if is_file else text)
    except (ValueError, RecursionError) as error:
        if text.lower().endswith(".npy"):
            return read_array(text)
        raise FileError(f"{streams.label(text)[:60]} is not valid JSON: {error}") from None
