"""What an operator is, and the one registry of operators, which eager calls, graphs and ONNX share."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from shaderir.core.errors import ArgumentError, did_you_mean
from shaderir.ops.arguments import (
    Check,
    DTypeError,
    Number,
    NumPyArray,
    check_dtype,
    integers,
    listed,
    number_for,
)
from shaderir.ops.dtypes import NUMBERS, DType

MAX_AXES = 64  # NumPy's limit.
_REQUIRED: Any = object()
_PLAIN_NAME = re.compile(r"[\w./:*?]+")


class Spec(NamedTuple):
    """The shape and dtype of a value. In what `Graph.infer` returns, an open length is a string."""

    shape: tuple[Any, ...]
    dtype: DType

    @property
    def size(self) -> int:
        count: int = prod(self.shape)
        return count

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(shown(n) if isinstance(n, str) else str(n) for n in self.shape)}]"


Result: TypeAlias = Spec | list[Spec]  # A list for an operator that has several outputs.


class Input(NamedTuple):
    """One input of an operator's signature."""

    name: str
    dtypes: tuple[DType, ...] = NUMBERS
    # The inputs of one group have the same dtype, which a Python number among them takes too.
    # An input of no group has a dtype of its own, and must be an array.
    group: str | None = "T"
    optional: bool = False  # It may be None, or left out if it is last. Rules then get None.
    repeated: bool = False  # The last input only: it stands for any number of inputs.
    fused: bool = False  # `plan` may get it as a `Pending` value, to compute it inside its own kernel.


class Attribute(NamedTuple):
    """A parameter that is not an array. One with no default must be given."""

    check: Check
    default: Any = _REQUIRED


@dataclass(frozen=True, eq=False)
class Operator:
    """The whole definition of an operator. Each of its three rules gets all the attributes by keyword.

    - `infer(*specs)` is the shape and dtype rule. It returns a `Result`, or raises ArgumentError.
    - `plan(p, result, *tensors)` adds dispatches to the `PlanBuilder` `p`. For each output it returns a
      tensor, which may be a view of an input, or an expression, into which later operators can fuse.
    - `reference(*arrays)` computes the result with NumPy. It must not call the other two's helpers,
      because tests hold them against it.
    """

    name: str
    inputs: tuple[Input, ...]
    infer: Callable[..., Result]
    plan: Callable[..., Any] | None
    reference: Callable[..., Any] | None
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    elementwise: bool = False  # Each result depends only on the inputs' elements at the same place.
    reads_elements: bool = (
        True  # If not, the inputs' shapes decide the result, so graphs find it on the host.
    )
    widens: bool = True  # The reference gets float64 and int64. One that only picks elements needs neither.
    built_in: bool = True  # A user's operator gets its attributes unchecked, and its arrays as they are.

    def input_at(self, index: int) -> Input:
        return self.inputs[min(index, len(self.inputs) - 1)]

    def label(self, index: int) -> str:
        """What an eager call's errors call an input."""
        declared = self.input_at(index)
        return f"input {index}" if declared.repeated else declared.name

    def checked_attributes(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every attribute, with defaults filled in, in the form that the rules expect."""
        if not self.built_in:
            return dict(given)
        for name in given:
            if name not in self.attributes:
                raise ArgumentError(f"unexpected attribute {name!r}{did_you_mean(name, self.attributes)}")
        checked = {}
        for name, (check, default) in self.attributes.items():
            if name not in given and default is _REQUIRED:
                raise ArgumentError(f"the attribute {name!r} is missing")
            checked[name] = check(given[name], name) if name in given else default
        return checked

    def checked_inputs(
        self, given: Sequence[Spec | Number | None], label: Callable[[int], str] = "input {}".format
    ) -> list[Spec | None]:
        """The inputs as `infer` takes them: a number as a spec with no axes, and None for any left out."""
        self._check_count(len(given))
        specs: list[Spec | None] = [None] * max(len(given), sum(not x.repeated for x in self.inputs))
        groups: dict[str | None, tuple[int, DType]] = {}  # The index and dtype of each group's first array.
        for index, x in enumerate(given):
            declared = self.input_at(index)
            if x is None and not declared.optional:
                raise ArgumentError(f"{label(index)} is not connected")
            if isinstance(x, Spec):
                dtype = check_dtype(x.dtype, label(index), declared.dtypes)
                first, shared = groups.setdefault(declared.group, (index, dtype))
                if declared.group and dtype != shared:
                    keeps_fractions = dtype if dtype.kind == "f" != shared.kind else shared
                    raise DTypeError(
                        f"{label(first)} is {shared} but {label(index)} is {dtype}; "
                        f"convert one with .astype(np.{keeps_fractions})"
                    )
                specs[index] = Spec(x.shape, dtype)
        for index, x in enumerate(given):
            if isinstance(x, int | float):
                group = self.input_at(index).group
                if group is None:
                    raise ArgumentError(f"{label(index)} is a number, where an array is needed")
                if group not in groups:
                    raise ArgumentError(
                        f"{label(index)} is a number, but at least one operand must be an array"
                    )
                _, dtype = groups[group]
                number_for(x, dtype, label(index))
                specs[index] = Spec((), dtype)
        return specs

    def result(self, specs: Sequence[Spec | None], attributes: Mapping[str, Any]) -> Result:
        """What `infer` says of checked inputs and attributes, itself checked."""
        result: Any = self.infer(*specs, **attributes)
        if isinstance(result, Spec):
            return _checked_spec(result)
        if not (isinstance(result, list | tuple) and result and all(isinstance(x, Spec) for x in result)):
            raise ArgumentError(f"its shape rule must return a Spec or a list of them, not {result!r}")
        return [_checked_spec(spec) for spec in result]

    def evaluate(
        self, inputs: Sequence[NumPyArray | Number | None], attributes: Mapping[str, Any]
    ) -> list[NumPyArray]:
        """The reference's outputs, held to the shape rule. `attributes` are checked ones.

        Built-in operators compute in float64 or int64 and round once, so integers wrap as on the device.
        """
        assert self.reference is not None
        specs = self.checked_inputs([spec_of(x) for x in inputs])
        promised = as_list(self.result(specs, attributes))
        if self.built_in:
            wide = padded(inputs, len(specs))
            if self.reads_elements:
                wide = list(map(_widened if self.widens else _as_given, wide, specs))
            with np.errstate(all="ignore"):
                exact = as_list(self.reference(*wide, **attributes))
                outputs = [np.asarray(x).astype(s.dtype) for x, s in zip(exact, promised, strict=True)]
        else:
            returned = self.reference(*inputs, **attributes)
            outputs = [
                np.asarray(x) for x in (returned if isinstance(returned, list | tuple) else [returned])
            ]
        found = [Spec(x.shape, x.dtype) for x in outputs]
        if found != promised:
            raise ArgumentError(
                f"it returned {', '.join(map(str, found))}, "
                f"but its shape rule says {', '.join(map(str, promised))}"
            )
        return outputs

    def _check_count(self, count: int) -> None:
        single = [x for x in self.inputs if not x.repeated]
        least = max((i + 1 for i, x in enumerate(single) if not x.optional), default=0)
        if count < least:
            missing = next(x.name for x in single[count:] if not x.optional)
            raise ArgumentError(f"it has {count} inputs, but takes {least}: {missing!r} is missing")
        if count > len(single) == len(self.inputs):
            names = listed([repr(x.name) for x in single] or ["none"], "and")
            raise ArgumentError(f"too many inputs: it has {count}, but takes {names}")


REGISTRY: dict[str, Operator] = {}  # What each name means in a graph. A user's operator hides a built-in one.
BUILT_IN: dict[str, Operator] = {}


def register(operator: Operator) -> Operator:
    """Lets graphs name the operator."""
    REGISTRY[operator.name] = operator
    if operator.built_in:
        BUILT_IN[operator.name] = operator
    return operator


def find(name: str, built_in: bool = False) -> Operator:
    """With `built_in`, a user's operator does not hide the built-in one of that name."""
    if built_in and name in BUILT_IN:
        return BUILT_IN[name]
    if not isinstance(name, str) or name not in REGISTRY:
        hint = did_you_mean(str(name).lower(), REGISTRY) or "; register_operator adds one"
        raise ArgumentError(f"there is no operator {name!r}{hint}")
    return REGISTRY[name]


def spec_of(value: Any) -> Spec | Number | None:
    """The spec of an array or a tensor. A number and None stand for themselves."""
    return value if value is None or isinstance(value, int | float) else Spec(value.shape, value.dtype)


def check_describable(spec: Spec, label: str) -> None:
    """Refuses a shape that no NumPy array can have, even an empty or a broadcast one."""
    if len(spec.shape) > MAX_AXES:
        raise ArgumentError(f"{label} has {len(spec.shape)} axes, but an array has at most {MAX_AXES}")
    fixed = [n for n in spec.shape if isinstance(n, int) and n]
    if prod(fixed) * spec.dtype.itemsize > sys.maxsize:
        raise ArgumentError(f"{label} is {spec}, which is too large for any array")


def as_list(outputs: Any) -> list[Any]:
    """The outputs of a rule, which returns a list only where its operator has several."""
    return outputs if isinstance(outputs, list) else [outputs]


def padded(inputs: Sequence[Any], count: int) -> list[Any]:
    """The inputs, with None for the optional ones that were left out."""
    return [*inputs, *[None] * (count - len(inputs))]


def shown(name: str) -> str:
    """A name on one line, quoted where it could be misread."""
    return name if _PLAIN_NAME.fullmatch(name) else repr(name)


def _checked_spec(spec: Spec) -> Spec:
    shape = integers(spec.shape, "a shape")
    if any(n < 0 for n in shape):
        raise ArgumentError(f"its shape rule returned a negative length: {spec!r}")
    return Spec(shape, check_dtype(np.dtype(spec.dtype), "its result"))


def _as_given(value: NumPyArray | Number | None, spec: Spec | None) -> NumPyArray | None:
    return None if spec is None else np.asarray(value, spec.dtype)


def _widened(value: NumPyArray | Number | None, spec: Spec | None) -> NumPyArray | None:
    if spec is None:
        return None
    if spec.dtype.kind == "f":
        return np.asarray(np.float32(value) if isinstance(value, int | float) else value, np.float64)
    return np.asarray(value, np.int64 if spec.dtype.kind in "iu" and spec.dtype.itemsize < 8 else spec.dtype)
