"""Typed elementwise expressions, and the one printer that makes them WGSL.

An expression has no shape. The tensors that it loads broadcast to whatever tensor it is written to.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from textwrap import dedent
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderir.ops.arguments import Number, number_for
from shaderir.ops.dtypes import F32, I32, U32, DType, WgslType, computed_as, in_memory
from shaderir.ops.plan.tensor import Tensor

if TYPE_CHECKING:
    from shaderir.ops.plan.builder import PlanBuilder


@dataclass(frozen=True)
class Function:
    """How WGSL spells an elementwise operation.

    In `template`, {0}, {1}... are the arguments and {T} is the result's type, a scalar or a vector.
    `definition` is a WGSL function for the template to call, which itself `calls` others. It computes
    on `Lanes`, which is f32 or a vector of it; `LaneBits` is as many u32s, and `LaneKeys` i32s. For each
    dtype in `lanes_of` it also has a type such as `Lanes_i64`.
    """

    template: str
    definition: str = ""
    calls: tuple[Function, ...] = ()
    lanes_of: tuple[DType, ...] = ()

    def __call__(self, *arguments: Expression, dtype: DType | None = None) -> Apply:
        """The result has the dtype of the first argument, unless `dtype` is given."""
        return Apply(self, arguments, arguments[0].dtype if dtype is None else dtype)


_ADD = Function("{0} + {1}")
_SUBTRACT = Function("{0} - {1}")
_MULTIPLY = Function("{0} * {1}")
_DIVIDE = Function("{0} / {1}")
_NEGATE = Function("-{0}")
CONVERT = Function("{T}({0})")


class Expression:
    """A value for each element. Nodes are compared by identity, and one that is shared is computed once.

    `+ - * /` take an expression of the same dtype, or a number, which becomes a `Parameter`.
    """

    dtype: DType
    arguments: tuple[Expression, ...] = ()
    origin: tuple[str, ...] = ()  # The name of the graph's node that made it, for its kernel's label.

    def __add__(self, other: Expression | Number) -> Expression:
        return _ADD(self, self._alike(other))

    def __sub__(self, other: Expression | Number) -> Expression:
        return _SUBTRACT(self, self._alike(other))

    def __mul__(self, other: Expression | Number) -> Expression:
        return _MULTIPLY(self, self._alike(other))

    def __truediv__(self, other: Expression | Number) -> Expression:
        return _DIVIDE(self, self._alike(other))

    def __neg__(self) -> Expression:
        return _NEGATE(self)

    def scaled(self, factor: Number) -> Expression:
        """The product with a number. A factor of 1 emits no multiply."""
        return self if factor == 1 else self * factor

    def converted(self, dtype: DType) -> Expression:
        return self if dtype == self.dtype else CONVERT(self, dtype=dtype)

    def _alike(self, other: Expression | Number) -> Expression:
        if not isinstance(other, Expression):
            return Parameter(other, self.dtype)
        if other.dtype != self.dtype:
            raise TypeError(f"an expression of {self.dtype} is combined with one of {other.dtype}")
        return other


class Load(Expression):
    """A tensor's element. One of float16 is widened to float32."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor
        self.dtype = computed_as(tensor.dtype)


class Parameter(Expression):
    """A number that the kernel gets when it is dispatched, so that another value needs no new shader."""

    def __init__(self, value: Number, dtype: DType) -> None:
        self.value = number_for(value, dtype, "a number")
        self.dtype = computed_as(dtype)

    @property
    def field(self) -> np.generic:
        """The value as a member of `params`, whose members are at least 32 bits wide."""
        passed_as = self.dtype if self.dtype.itemsize >= 4 else I32
        scalar: np.generic = passed_as.type(self.value)
        return scalar


class Apply(Expression):
    def __init__(self, function: Function, arguments: Sequence[Expression], dtype: DType) -> None:
        self.function = function
        self.arguments = tuple(arguments)
        self.dtype = dtype

    def with_arguments(self, arguments: Sequence[Expression]) -> Apply:
        other = Apply(self.function, arguments, self.dtype)
        other.origin = self.origin
        return other


class KernelResult(Expression):
    """What a kernel such as a matrix product computes for each element, before it stores anything.

    The expression around it becomes that kernel's epilogue. It has the shape of the tensor that the
    whole expression is written to. A subclass sets `dtype` and implements `write`.
    """

    # An epilogue may read at most so many tensors and numbers.
    max_loads = 5
    max_parameters = 4
    bindings = 3  # The buffers that the kernel binds besides its epilogue's tensors.

    def write(self, p: PlanBuilder, epilogue: Expression, out: Tensor) -> None:
        """Plans the kernel so that it writes `epilogue` to `out`, which is contiguous and not empty."""
        raise NotImplementedError


def nodes_of(expression: Expression) -> list[Expression]:
    """Each node once, after its arguments. It does not recurse, for a chain may be thousands long."""
    ordered: dict[Expression, None] = {}
    pending = [expression]
    while pending:
        waiting = [argument for argument in pending[-1].arguments if argument not in ordered]
        if waiting:
            pending += reversed(waiting)
        else:
            ordered[pending.pop()] = None
    return list(ordered)


def substituted(expression: Expression, replacements: Mapping[Expression, Expression]) -> Expression:
    """The expression with some of its nodes replaced."""
    rebuilt: dict[Expression, Expression] = {}
    for node in nodes_of(expression):
        if node in replacements:
            rebuilt[node] = replacements[node]
        elif isinstance(node, Apply):
            rebuilt[node] = node.with_arguments([rebuilt[x] for x in node.arguments])
        else:
            rebuilt[node] = node
    return rebuilt[expression]


class Formula:
    """An expression as the WGSL function `name`, which computes `width` elements at once.

    A kernel binds `tensors`, puts `fields` in its `params`, includes `wgsl` with `enables`, and
    computes the value with `call`. A shader with several formulas includes `wgsl_of` them.
    """

    def __init__(self, expression: Expression, width: int = 1, name: str = "formula") -> None:
        self.name, self.width, self.dtype = name, width, expression.dtype
        self.tensors: list[Tensor] = []
        self._parameters: list[Parameter] = []
        self._own: KernelResult | None = None
        self._statements: list[str] = []
        self._uses: Counter[str] = Counter()

        nodes = nodes_of(expression)
        names: dict[Expression, str] = {}
        for node in nodes:
            names[node] = self._name(node, [self._use(names[x], x.dtype) for x in node.arguments])
        self._statements.append(f"return {names[expression]};")
        self._functions = [node.function for node in nodes if isinstance(node, Apply)]
        types = [WgslType(node.dtype) for node in nodes] + [in_memory(x.dtype) for x in self.tensors]
        self.enables = tuple(sorted({extension for each in types for extension in each.enables}))

    @property
    def fields(self) -> dict[str, Any]:
        return {f"{self.name}_s{i}": parameter.field for i, parameter in enumerate(self._parameters)}

    @property
    def wgsl(self) -> str:
        return wgsl_of([self])

    def _own_function(self) -> str:
        declared = [("x", self._own.dtype)] if self._own else []
        declared += [(f"e{i}", computed_as(tensor.dtype)) for i, tensor in enumerate(self.tensors)]
        declared += [(f"s{i}", parameter.dtype) for i, parameter in enumerate(self._parameters)]
        signature = ", ".join(f"{name}: {self._type(dtype)}" for name, dtype in declared)
        return wgsl_function(f"{self.name}({signature}) -> {self._type(self.dtype)}", self._statements)

    def call(self, loaded: Sequence[str], own: str = "") -> str:
        """WGSL for the value. `loaded` reads each of `tensors`, and `own` is the kernel's own result."""
        arguments = [own] if self._own else []
        for tensor, text in zip(self.tensors, loaded, strict=True):
            arguments.append(f"{self._type(computed_as(tensor.dtype))}({text})")
        for parameter, field in zip(self._parameters, self.fields, strict=True):
            arguments.append(f"{self._type(parameter.dtype)}({WgslType(parameter.dtype)}(params.{field}))")
        return f"{self.name}({', '.join(arguments)})"

    def _type(self, dtype: DType) -> WgslType:
        return WgslType(dtype, self.width)

    def _name(self, node: Expression, arguments: Sequence[str]) -> str:
        if isinstance(node, Apply):
            return self._let(node.function.template.format(*arguments, T=self._type(node.dtype)))
        if isinstance(node, Load):
            if node.tensor not in self.tensors:
                self.tensors.append(node.tensor)
            return f"e{self.tensors.index(node.tensor)}"
        if isinstance(node, Parameter):
            self._parameters.append(node)
            return f"s{len(self._parameters) - 1}"
        assert isinstance(node, KernelResult)
        self._own = node
        return "x"

    def _use(self, name: str, dtype: DType) -> str:
        """Hides from the driver that a float is used again.

        Drivers turn x - x into 0 and (x + y) - x into y, which loses a NaN or an infinity. So each
        further use goes through a step that they cannot drop, and that changes only a NaN's payload.
        """
        earlier = self._uses[name]
        self._uses[name] += 1
        if not earlier or dtype != F32:
            return name
        bits, ceiling = self._type(U32), 2**32 - 1 - earlier
        return self._let(f"bitcast<{self._type(F32)}>(min(bitcast<{bits}>({name}), {bits}({ceiling:#x})))")

    def _let(self, value: str) -> str:
        name = f"t{len(self._statements)}"
        self._statements.append(f"let {name} = {value};")
        return name


def wgsl_of(formulas: Sequence[Formula], also: Sequence[Function] = ()) -> str:
    """The formulas, what they call, and what their kernel `also` calls. All share the width of `Lanes`."""
    functions = [function for each in formulas for function in each._functions]
    called = definitions([*functions, *also], formulas[0].width)
    return "\n\n".join(filter(None, [*(each._own_function() for each in formulas), called]))


def wgsl_function(signature: str, statements: Iterable[str]) -> str:
    return "\n".join([f"fn {signature} {{", *(f"    {statement}" for statement in statements), "}"])


def definitions(functions: Iterable[Function], width: int) -> str:
    """The WGSL definitions of the functions and of those that they call, each once."""
    found: dict[str, None] = {}

    def add(function: Function) -> None:
        for callee in function.calls:
            add(callee)
        for dtype in function.lanes_of:
            found[f"alias Lanes_{WgslType(dtype)} = {WgslType(dtype, width)};"] = None
        if function.definition:
            found[dedent(function.definition).strip()] = None

    for function in functions:
        add(function)
    lanes = {"Lanes": F32, "LaneBits": U32, "LaneKeys": I32}
    aliases = "\n".join(f"alias {name} = {WgslType(dtype, width)};" for name, dtype in lanes.items())
    return "\n\n".join([aliases, *found]) if found else ""
