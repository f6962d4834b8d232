"""One description of a kernel's `params`, which gives both the WGSL struct and its bytes."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from shaderir.ops.dtypes import WgslType


class Struct:
    """A WGSL struct with its values. The Python type of each value decides the member's WGSL type.

    | Value                  | Member                      |
    | an int                 | u32, taken modulo 2**32     |
    | a tuple of 2 to 4 ints | vec2u, vec3u or vec4u       |
    | a NumPy scalar         | that type, of 32 or 64 bits |
    | a Struct               | that struct                 |
    | a list of one of these | an array                    |
    """

    def __init__(self, name: str, /, **members: Any) -> None:
        self.name = name
        self.alignment = 4
        self.has_arrays = False
        self._inner: dict[str, None] = {}  # The declarations of the structs that it holds.
        lines, data = [], bytearray()
        for member, value in members.items():
            wgsl_type, alignment, encoded = self._encode(value)
            lines.append(f"    {member}: {wgsl_type},")
            data += bytes(-len(data) % alignment) + encoded
            self.alignment = max(self.alignment, alignment)
        self.data = bytes(data) + bytes(-len(data) % self.alignment)
        self.declarations = (*self._inner, "\n".join([f"struct {name} {{", *lines, "}"]))

    def _encode(self, value: Any) -> tuple[str, int, bytes]:
        """The value's WGSL type, alignment and bytes."""
        # A stride may pass 32 bits where its axis has one element. It is then only multiplied by 0.
        if isinstance(value, int):
            return "u32", 4, struct.pack("I", value % 2**32)
        if isinstance(value, tuple):
            data = struct.pack(f"{len(value)}I", *(n % 2**32 for n in value))
            return f"vec{len(value)}u", 8 if len(value) == 2 else 16, data
        if isinstance(value, np.generic):
            return str(WgslType(value.dtype)), value.itemsize, value.tobytes()
        if isinstance(value, Struct):
            self._inner |= dict.fromkeys(value.declarations)
            self.has_arrays |= value.has_arrays
            return value.name, value.alignment, value.data
        self.has_arrays = True
        elements = [self._encode(element) for element in value]
        element_type, alignment, _ = elements[0]
        data = b"".join(encoded + bytes(-len(encoded) % alignment) for _, _, encoded in elements)
        return f"array<{element_type}, {len(elements)}>", alignment, data
