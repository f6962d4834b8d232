"""The host's side of `print` and `assert`: the buffer that shaders write to, and the lines that come of it.

The buffer is 32-bit words: a cursor, the number of lines dropped, and then records. A record is its own
length, the source line, the global invocation id, and for each argument a `type_code` and a word for each
component, or two for one of 64 bits. A narrower float travels as an f32, and a bool or a narrower integer
as a u32. A label is a code that holds its length, and then its bytes. The record of a failed `assert` has a
code that holds its column, and its text as a label. A length of zero ends the records.
"""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaderir.core.diagnostics import Diagnostic, Source, Span
from shaderir.core.errors import ArgumentError, Error
from shaderir.core.limits import SOURCE_LENGTH
from shaderir.core.types import (
    BOOL,
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    Type,
    scalar_of,
    shape_of,
)
from shaderir.host.bindings import Binding
from shaderir.host.faults import CheckError, Invocation, Triple

BUFFER_NAME = "__print"  # No WGSL name starts with two underscores.
RECORD_HEAD = 5
UNRECORDED_ASSERT = 1 << 31  # Set in the count of dropped lines when a failed `assert` finds no room.
_BUFFER_HEAD = 2
_ASSERT, _LABEL = 14, 15  # In the place of a scalar's code.
_DEFAULT_BYTES, _LEAST_BYTES, _MOST_BYTES = 1 << 20, 16, 1 << 27
_SCALARS = (BOOL, I32, U32, F32, F16, I64, U64, F64, I16, U16, I8, U8)  # In the order of their codes.


def type_code(type_: Type) -> int:
    """One hexadecimal digit for the scalar type, and above it one for each size."""
    sizes = sum(size << (4 * digit) for digit, size in enumerate(shape_of(type_), start=1))
    return sizes + _SCALARS.index(scalar_of(type_))


def label_words(label: str) -> list[int]:
    data = label.encode(errors="replace")
    return [_LABEL | len(data) << 4, *np.frombuffer(data + bytes(-len(data) % 4), "<u4").tolist()]


def assert_words(column: int, text: str) -> list[int]:
    return [_ASSERT | column << 4, *label_words(text)]


class PrintedLine(NamedTuple):
    """`values` are NumPy scalars and arrays, with matrices as (rows, columns). A label comes first."""

    path: str
    line: int
    invocation: tuple[int, int, int]  # global_invocation_id
    values: tuple[Any, ...]

    def __str__(self) -> str:
        return " ".join([f"{self.path}:{self.line} {self.invocation}:", *map(spell, self.values)])


def spell(value: Any) -> str:
    if isinstance(value, str):
        return value
    return f"[{', '.join(map(spell, value))}]" if value.ndim else str(value).lower()


class Printed:
    """Each dispatch's lines are ordered by invocation, and within one as they were printed."""

    def __init__(self) -> None:
        self.lines: list[PrintedLine] = []
        self.dropped = 0
        self._failure: CheckError | None = None

    def __str__(self) -> str:
        shown = [str(line) for line in self.lines]
        if self.dropped:
            lines = "lines were" if self.dropped > 1 else "line was"
            shown.append(f"print: the buffer is full, and {self.dropped} more {lines} dropped")
        return "\n".join(shown)


# Where this thread's lines go, if not to standard output, and the size of the buffer for a dispatch.
_capture: ContextVar[tuple[Printed | None, int]] = ContextVar("capture", default=(None, _DEFAULT_BYTES))


@contextmanager
def capture_prints(buffer_bytes: int = _DEFAULT_BYTES) -> Iterator[Printed]:
    """Collects what this thread's dispatches print, which otherwise goes to standard output."""
    if not isinstance(buffer_bytes, int) or not _LEAST_BYTES <= buffer_bytes <= _MOST_BYTES:
        raise ArgumentError(f"buffer_bytes is from {_LEAST_BYTES} to {_MOST_BYTES}, not {buffer_bytes!r}")
    printed = Printed()
    token = _capture.set((printed, buffer_bytes // 4 * 4))
    try:
        yield printed
    finally:
        _capture.reset(token)


class PrintBuffer(NamedTuple):
    """A runtime binds `nbytes` of zeros, and hands them to `report` when the dispatch has ended."""

    binding: Binding
    path: str
    workgroup_size: Triple = (1, 1, 1)

    @property
    def nbytes(self) -> int:
        return _capture.get()[1]

    def decode(self, data: bytes | NDArray[np.uint8]) -> Printed:
        words = np.frombuffer(bytes(data), "<u4")
        printed, start = Printed(), _BUFFER_HEAD
        printed.dropped = int(words[1]) % UNRECORDED_ASSERT
        failures = []
        while start + RECORD_HEAD <= len(words) and words[start]:
            length, line, x, y, z = words[start : start + RECORD_HEAD].tolist()
            body = words[start + RECORD_HEAD : start + length]
            if len(body) and body[0] & 15 == _ASSERT:
                failures.append(((z, y, x), start, line, body))
            else:
                printed.lines.append(PrintedLine(self.path, line, (x, y, z), tuple(_values(body))))
            start += length
        printed.lines.sort(key=lambda line: line.invocation[::-1])
        if failures:
            (z, y, x), _, line, body = min(failures, key=lambda failure: failure[:2])
            printed._failure = self._failed_assert((x, y, z), line, body)
        elif words[1] & UNRECORDED_ASSERT:
            message = "an assertion failed, but the print buffer had no room left to say which"
            printed._failure = CheckError("assert", Diagnostic(message), None, ())
        return printed

    def _failed_assert(self, global_id: Triple, line: int, body: NDArray[np.uint32]) -> CheckError:
        (wx, lx), (wy, ly), (wz, lz) = map(divmod, global_id, self.workgroup_size)
        who = Invocation(global_id, (lx, ly, lz), (wx, wy, wz))
        # A compiled shader does not keep its source, so the statement is put back where it stood.
        text = "".join(_values(body[1:]))
        before = "\n" * (min(line, SOURCE_LENGTH) - 1) + " " * (min(int(body[0]) >> 4, SOURCE_LENGTH) - 1)
        span = Span(Source(before + text, self.path), len(before), len(before + text)) if line else None
        return CheckError("assert", Diagnostic(f"the assertion fails, in {who}", span), None, (who,))

    def report(self, data: bytes | NDArray[np.uint8]) -> None:
        """Shows or collects the lines, and then raises CheckError if an assertion has failed."""
        printed, collected = self.decode(data), _capture.get()[0]
        if collected is not None:
            collected.lines += printed.lines
            collected.dropped += printed.dropped
        elif printed.lines or printed.dropped:
            sys.stdout.write(f"{printed}\n")
        if printed._failure:
            raise printed._failure


def _values(words: NDArray[np.uint32]) -> Iterator[Any]:
    """The arguments in one record."""
    while len(words):
        code = int(words[0])
        if code & 15 == _LABEL:
            yield np.str_(words[1:].tobytes()[: code >> 4].decode(errors="replace"))
            words = words[1 + ((code >> 4) + 3) // 4 :]
            continue
        scalar_code, sizes = code & 0xF, (code >> 4 & 0xF, code >> 8)
        shape = [size for size in sizes if size]
        scalar = _SCALARS[scalar_code] if scalar_code < len(_SCALARS) else None
        words_each = 2 if scalar and scalar.bits == 64 else 1
        end = 1 + words_each * math.prod(shape)
        if scalar is None or end > len(words):
            raise Error("what the shader printed cannot be read: something else wrote to the print buffer")
        components = words[1:end].view(f"<{'f' if scalar.is_float else 'u'}{4 * words_each}")
        yield components.astype(scalar.dtype).reshape(shape).T[()]
        words = words[end:]
