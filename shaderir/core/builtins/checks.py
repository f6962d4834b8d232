"""The spec's errors for arguments that are known before the shader runs.

A check takes the overload, the template and then the arguments, with None for each that is not known.
A domain takes the arguments of a call that is evaluated whole.
"""

from collections.abc import Callable

import numpy as np

from shaderir.core.builtins.numerics import Numbers
from shaderir.core.builtins.signatures import Overload, Template
from shaderir.core.errors import Error
from shaderir.core.layout import size_of, stride_of
from shaderir.core.types import Array, Pointer, SubgroupMatrix, component_of, scalar_of


class EvaluationError(Error):
    """A const-expression or override-expression has no value. The caller knows where it stands."""


def refuse(wrong: Numbers, message: str, *values: Numbers) -> None:
    """Raises if any component is wrong, with the first such component of each value in the message."""
    if np.count_nonzero(wrong):
        wrong, *shown = np.broadcast_arrays(wrong, *values)
        raise EvaluationError(message.format(*[str(value[wrong][0]) for value in shown]))


def divisor(overload: Overload, _: Template, a: Numbers, b: Numbers) -> None:
    if b is None or (b.dtype.kind == "f" and a is None):
        return
    refuse(b == 0, "division by zero")
    if a is not None and a.dtype.kind == "i":
        message = f"{{}} divided by -1 overflows {scalar_of(overload.result)}"
        refuse((a == np.iinfo(a.dtype).min) & (b == -1), message, a)


def shift_count(overload: Overload, _: Template, a: Numbers, count: Numbers) -> None:
    scalar = component_of(overload.result)
    if count is not None and not scalar.is_abstract:
        refuse(count >= scalar.bits, f"cannot shift by {{}}: {scalar} has {scalar.bits} bits", count)


def shift_left(overload: Overload, template: Template, a: Numbers, count: Numbers) -> None:
    shift_count(overload, template, a, count)
    if a is not None and count is not None:
        kept = np.minimum(count, 63).astype(a.dtype)
        lost = ((a << kept) >> kept != a) | ((count > 63) & (a != 0))
        refuse(lost, f"{{}} << {{}} overflows {scalar_of(overload.result)}", a, count)


def clamp(_: Overload, __: Template, e: Numbers, low: Numbers, high: Numbers) -> None:
    if low is not None and high is not None:
        refuse(low > high, "clamp's low ({}) is greater than its high ({})", low, high)


def smoothstep(_: Overload, __: Template, low: Numbers, high: Numbers, x: Numbers) -> None:
    if low is not None and high is not None:
        refuse(low == high, "smoothstep's two edges are equal ({})", low)


def bit_field(overload: Overload, _: Template, *arguments: Numbers) -> None:
    offset, count = arguments[-2:]
    if offset is not None and count is not None:
        bits = component_of(overload.result).bits
        message = f"offset ({{}}) + count ({{}}) is more than the {bits} bits that there are"
        refuse(offset.astype(np.int64) + count > bits, message, offset, count)


def ldexp(overload: Overload, _: Template, fraction: Numbers, exponent: Numbers) -> None:
    if exponent is not None:
        most = np.finfo(component_of(overload.result).dtype).maxexp
        message = f"ldexp's exponent is at most {most} for {scalar_of(overload.result)}, not {{}}"
        refuse(exponent > most, message, exponent)


def fits_f16(_: Overload, __: Template, e: Numbers) -> None:
    if e is not None:
        refuse(np.abs(e) > 65504, "{} cannot be represented as f16", e)


def lane(what: str, limit: int) -> Callable[..., None]:
    def check(_: Overload, __: Template, e: Numbers, index: Numbers) -> None:
        if index is not None:
            refuse(
                (index < 0) | (index >= limit), f"the {what} must be from 0 to {limit - 1}, not {{}}", index
            )

    return check


def matrix_memory(overload: Overload, template: Template, *arguments: Numbers) -> None:
    """A subgroup matrix's rows (or columns) neither overlap nor run past the end of the array."""
    pointer = overload.parameters[0]
    matrix = next(t for t in (overload.result, *overload.parameters) if isinstance(t, SubgroupMatrix))
    assert isinstance(pointer, Pointer) and isinstance(pointer.store, Array)
    array, offset, stride = pointer.store, arguments[1], arguments[-1]
    line, major, minor = "row", matrix.rows, matrix.columns
    if "col_major" in template:
        line, major, minor = "column", minor, major
    least = -(-minor * size_of(matrix.element) // stride_of(array))
    if stride is not None and stride < least:
        raise EvaluationError(f"the stride is {stride}, but a {line} of {matrix} takes {least} elements")
    end = int(offset or 0) + int(least if stride is None else stride) * (major - 1) + least
    if isinstance(array.count, int) and end > array.count:
        raise EvaluationError(f"{matrix} needs {end} elements here, but {array} has {array.count}")


def within(wording: str, holds: Callable[[Numbers], Numbers]) -> Callable[..., str | None]:
    """A domain for the first argument. It gives the words for what is allowed, if the argument is not."""
    return lambda first, *_: None if np.all(holds(first)) else wording


UNIT = within("from -1 to 1", lambda x: np.abs(x) <= 1)
OPEN_UNIT = within("between -1 and 1", lambda x: np.abs(x) < 1)
POSITIVE = within("greater than 0", lambda x: x > 0)
NOT_NEGATIVE = within("at least 0", lambda x: x >= 0)
FROM_ONE = within("at least 1", lambda x: x >= 1)
NOT_ZERO_VECTOR = within("a vector other than zero", lambda v: np.any(v != 0, axis=-1))
