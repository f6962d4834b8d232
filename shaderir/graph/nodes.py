"""The parts of a graph."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from shaderir.core.errors import ArgumentError
from shaderir.device import OutOfMemoryError
from shaderir.ops.arguments import Number, NumPyArray, integer
from shaderir.ops.definition import Spec


class GraphError(ArgumentError):
    """A graph, or an ONNX model, that cannot run. The message names the node at fault."""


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
    """An input is a port, a number, or None: left out if it is optional, and else not yet connected.

    An attribute may be a port too, if shapes and weights alone decide its value.
    """

    name: str
    operator: str
    inputs: tuple[Port | Number | None, ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    # Set for a model's nodes, whose meaning must not change when a user's operator takes the same name.
    built_in: bool = field(default=False, compare=False, repr=False)

    @property
    def ports(self) -> list[Port]:
        return [source for source in self.inputs if isinstance(source, Port)]

    def error(self, message: str) -> GraphError:
        return GraphError(f"node {self.name!r} ({self.operator}): {message}")


class GraphParts:
    """What a graph holds. `Graph` adds the methods that build, check and compile it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.inputs: dict[str, Spec] = {}
        self.weights: dict[str, NumPyArray] = {}
        self.nodes: dict[str, Node] = {}
        self.outputs: dict[str, Port] = {}


def attribute_ports(node: Node) -> dict[str, Port]:
    return {name: value for name, value in node.attributes.items() if isinstance(value, Port)}


@contextmanager
def blamed_on(node: Node) -> Iterator[None]:
    """Names the node in whatever its operator raises, which may be a user's own code."""
    try:
        yield
    except (GraphError, OutOfMemoryError):
        raise
    except ArgumentError as error:
        raise node.error(str(error)) from None
    except MemoryError as error:
        raise node.error(f"the host is out of memory: {error}") from None
    except Exception as error:
        raise node.error(f"{type(error).__name__}: {error}") from error
