"""The parts of a graph."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

import numpy as np

from shaderir.core.errors import ArgumentError
from shaderir.ops.operands import Number, integer
from shaderir.ops.tensors import DType


class GraphError(ArgumentError):
    """A graph, or an ONNX model, that cannot run. The message names the node at fault."""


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


@dataclass(frozen=True)
class Port:
    """An input, a weight or a node's first output. `port[i]` is the same node's output i."""

    name: str
    index: int = 0

    __iter__ = None  # How many outputs there are is not known before shapes are inferred.

    def __getitem__(self, index: int) -> Port:
        return Port(self.name, integer(index, "an output's index"))


@dataclass(frozen=True)
class Node:
    """An input is a port, a number, or None while it is not connected."""

    name: str
    operator: str
    inputs: tuple[Port | Number | None, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def ports(self) -> list[Port]:
        return [source for source in self.inputs if isinstance(source, Port)]

    def error(self, message: str) -> GraphError:
        return GraphError(f"node {self.name!r} ({self.operator}): {message}")


@contextmanager
def blamed_on(node: Node) -> Iterator[None]:
    """Names the node in whatever its operator raises, which may be a user's own code."""
    try:
        yield
    except (GraphError, MemoryError):
        raise
    except ArgumentError as error:
        raise node.error(str(error).removeprefix(f"{node.operator}: ")) from None
    except Exception as error:
        raise node.error(f"{type(error).__name__}: {error}") from error


def shown(name: str) -> str:
    """A name on one line, quoted where it could be misread."""
    return name if name and all(c.isalnum() or c in "_./:*?" for c in name) else repr(name)


def as_dtype(dtype: Any, label: str) -> DType:
    try:
        found: DType = np.dtype(dtype)
    except (SyntaxError, TypeError, ValueError):
        raise GraphError(f"{label}: {dtype!r} is not a dtype") from None
    return found
