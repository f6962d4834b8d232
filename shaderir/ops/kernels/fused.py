"""Writes an expression of any size to memory, cutting it into as few kernels as their limits allow.

What passes from one of those kernels to the next keeps the dtype that it was computed in. So a
float16 result is rounded once, wherever the cuts fall.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from shaderir.ops.expression import Apply, Expression, KernelResult, Load, Parameter, nodes_of
from shaderir.ops.kernels.copy import contiguous_copy
from shaderir.ops.kernels.map import AXES, MAX_PARAMETERS, loaded_by, max_loads, plan_map
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.tensor import Tensor, merge_axes

_MAX_OPERATIONS = 64  # To a kernel, which bounds the time that a driver takes to compile it.


def write_expression(p: PlanBuilder, expression: Expression, out: Tensor) -> None:
    """`out` is contiguous, and every tensor that the expression loads broadcasts to its shape."""
    if not out.size:
        return
    nodes = nodes_of(expression)
    if _fit_one_kernel(p, nodes):
        _write_one_kernel(p, expression, out)
        return
    cuts = _cuts(p, nodes)
    rebuilt: dict[Expression, Expression] = {}  # Each node, with loads in place of what was cut off.
    for node in nodes:
        rebuilt[node] = node
        if isinstance(node, Apply):
            rebuilt[node] = node.with_arguments([rebuilt[x] for x in node.arguments])
        if node in cuts:
            partial = p.temporary(out.shape, node.dtype)
            _write_one_kernel(p, rebuilt[node], partial)
            rebuilt[node] = Load(partial)
    _write_one_kernel(p, rebuilt[expression], out)


@dataclass
class _Kernel:
    """The part of an expression that one kernel computes. It grows from its result towards its operands."""

    loads: set[Tensor | Expression] = field(default_factory=set)  # Tensors, and nodes computed elsewhere.
    parameters: set[Parameter] = field(default_factory=set)
    operations: int = 0
    producer: KernelResult | None = None

    def extended(self, node: Expression) -> _Kernel:
        """This kernel, if it computed the node and no longer loaded it."""
        loads, parameters = self.loads - {node}, set(self.parameters)
        for argument in node.arguments:
            if isinstance(argument, Parameter):
                parameters.add(argument)
            else:
                loads.add(argument.tensor if isinstance(argument, Load) else argument)
        if isinstance(node, KernelResult):
            return _Kernel(loads, parameters, self.operations, node)
        return _Kernel(loads, parameters, self.operations + 1, self.producer)

    def fits(self, p: PlanBuilder) -> bool:
        most_loads, most_parameters = max_loads(p), MAX_PARAMETERS
        if self.producer:
            most_loads = min(self.producer.max_loads, p.bindings - self.producer.bindings)
            most_parameters = self.producer.max_parameters
        return (
            len(self.loads) <= most_loads
            and len(self.parameters) <= most_parameters
            and self.operations <= _MAX_OPERATIONS
        )


def _fit_one_kernel(p: PlanBuilder, nodes: Sequence[Expression]) -> bool:
    producers = [node for node in nodes if isinstance(node, KernelResult)]
    whole = _Kernel(
        loads={node.tensor for node in nodes if isinstance(node, Load)},
        parameters={node for node in nodes if isinstance(node, Parameter)},
        operations=sum(isinstance(node, Apply) for node in nodes),
        producer=producers[0] if producers else None,
    )
    return len(producers) <= 1 and whole.fits(p)


def _cuts(p: PlanBuilder, nodes: Sequence[Expression]) -> set[Expression]:
    """The nodes, other than the last, that need a kernel of their own.

    A node joins the kernel that reads it, if no other kernel does and there is still room.
    """
    kernels: dict[Expression, _Kernel] = {}  # By the node that each one writes.
    reader: dict[Expression, Expression | None] = {}  # The kernel that reads a node, or None if several do.
    for node in reversed(nodes):
        if isinstance(node, Load | Parameter):
            continue
        home = reader.get(node)
        second_producer = home is not None and isinstance(node, KernelResult) and kernels[home].producer
        if home is not None and not second_producer and (larger := kernels[home].extended(node)).fits(p):
            kernels[home] = larger
        else:
            home = node
            kernels[home] = _Kernel().extended(node)
        for argument in node.arguments:
            reader[argument] = home if reader.get(argument, home) is home else None
    return set(kernels) - {nodes[-1]}


def _write_one_kernel(p: PlanBuilder, expression: Expression, out: Tensor) -> None:
    nodes, outer_names = nodes_of(expression), p.nodes
    operations = [node for node in nodes if not isinstance(node, Load | Parameter)] or nodes
    p.nodes = tuple(dict.fromkeys(name for node in operations for name in node.origin)) or outer_names
    producer = next((node for node in nodes if isinstance(node, KernelResult)), None)
    if producer:
        producer.write(p, expression, out)
    else:
        _write_map(p, expression, out)
    p.nodes = outer_names


def _write_map(p: PlanBuilder, expression: Expression, out: Tensor) -> None:
    operands = [tensor.broadcast_to(out.shape) for tensor in loaded_by(expression)]
    if merge_axes([out, *operands])[0].ndim > AXES:  # Contiguous copies merge to one axis.
        operands = [x if merge_axes([x])[0].ndim <= 1 else contiguous_copy(p, x) for x in operands]
    plan_map(p, expression, operands, out)
