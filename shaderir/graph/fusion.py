"""Groups a graph's nodes into kernels, and plans them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from shaderir.graph.implementations import Elementwise, Planned, Product
from shaderir.graph.inference import Analysis, needed
from shaderir.graph.nodes import Node, Port, Spec, blamed_on
from shaderir.graph.registry import Definition
from shaderir.ops.formulas import Formula, Term
from shaderir.ops.mapping import MAX_SCALARS, claimed, max_operands, plan_formula
from shaderir.ops.matmuls import MAX_EPILOGUE_OPERANDS, MAX_EPILOGUE_SCALARS, Epilogue, plan_product
from shaderir.ops.operands import number_for
from shaderir.ops.planner import Planner
from shaderir.ops.plans import Plan
from shaderir.ops.programs import activations, specialisation
from shaderir.ops.tensors import Tensor

if TYPE_CHECKING:
    from shaderir.graph.graphs import Graph

_MAX_NODES = 64  # To a kernel, which bounds the time that a driver takes to compile it.
_PRODUCT = "x"  # Its name in an epilogue.


@dataclass
class _Group:
    """Nodes that become one kernel. Only the first, which runs last, has a result that others read."""

    result: Spec
    nodes: list[Node] = field(default_factory=list)
    operands: set[Port] = field(default_factory=set)
    scalars: int = 0
    has_product: bool = False


def plan_graph(
    p: Planner, graph: Graph, analysis: Analysis, definitions: Mapping[str, Definition], fuse: bool
) -> tuple[Plan, dict[str, Tensor]]:
    """The plan, and its tensor for each input and weight."""
    given = {name: p.input(*analysis.spec(Port(name))) for name in graph.inputs}
    given |= {name: p.input(*analysis.spec(Port(name)), constant=True) for name in graph.weights}
    values: dict[Port, Term] = {Port(name): tensor for name, tensor in given.items()}
    ways = {name: definition.backends["vulkan"] for name, definition in definitions.items()}
    order = needed(graph, analysis.order)
    groups = _group(p, graph, order, analysis, ways, fuse)
    for node in order:
        way, specs = ways[node.operator], analysis.specs[node.name]
        with blamed_on(node):
            if node.name in groups:
                if groups[node.name].nodes[0] is not node:
                    continue
                results = [_plan_group(p, groups[node.name], ways, values)]
            elif isinstance(way, Planned | Elementwise):
                plan = way.plan if isinstance(way, Planned) else way.unfused
                assert plan is not None
                planned = plan(p, *_terms(node.inputs, values, specs[0]), **node.attributes)
                results = planned if isinstance(planned, list) else [planned]
            else:
                results = way.plan(p, [values[port] for port in node.ports], specs, node.attributes)
        values |= {Port(node.name, index): tensor for index, tensor in enumerate(results)}
    outputs = [values[port] for port in graph.outputs.values()]
    return p.finish([claimed(p, tensor) for tensor in outputs if isinstance(tensor, Tensor)]), given


def _group(
    p: Planner, graph: Graph, order: Sequence[Node], analysis: Analysis, ways: Mapping[str, Any], fuse: bool
) -> dict[str, _Group]:
    """Each node's group, grown backwards: a node joins the group whose arithmetic alone reads it."""
    groups: dict[str, _Group] = {}
    readers: dict[str, list[_Group | None]] = {port.name: [None] for port in graph.outputs.values()}
    for node in reversed(order):
        way, spec = ways[node.operator], analysis.specs[node.name][0]
        in_memory = set(node.inputs)
        if isinstance(way, Elementwise | Product):
            first, *others = readers[node.name]
            # A smaller value would be computed anew for each element that it is broadcast to.
            joins = fuse and first and first.result == spec and all(other is first for other in others)
            for group in filter(None, [first if joins else None, _Group(spec)]):
                if _admit(p, group, node, way):
                    groups[node.name] = group
                    in_memory = set(node.inputs[way.factors] if isinstance(way, Product) else ())
                    break
        for port in node.ports:
            readers.setdefault(port.name, []).append(None if port in in_memory else groups[node.name])
    return groups


def _admit(p: Planner, group: _Group, node: Node, way: Elementwise | Product) -> bool:
    """Adds the node to the group, if one kernel can still take all of their operands."""
    sources = node.inputs[way.rest] if isinstance(way, Product) else node.inputs
    trial = Formula(group.result.dtype)
    trial.body(_extend(trial, node, way, [x if isinstance(x, int | float) else "e" for x in sources]))
    operands = group.operands - {Port(node.name)} | {x for x in sources if isinstance(x, Port)}
    scalars = group.scalars + len(trial.scalars)
    has_product = group.has_product or isinstance(way, Product)
    limits = (MAX_EPILOGUE_OPERANDS, MAX_EPILOGUE_SCALARS) if has_product else (max_operands(p), MAX_SCALARS)
    if len(operands) > limits[0] or scalars > limits[1] or len(group.nodes) == _MAX_NODES:
        return False
    if group.has_product and isinstance(way, Product):
        return False
    group.nodes.append(node)
    group.operands, group.scalars, group.has_product = operands, scalars, has_product
    return True


def _extend(formula: Formula, node: Node, way: Elementwise | Product, terms: Sequence[Term]) -> Term:
    if isinstance(way, Product):
        return way.finish(formula, _PRODUCT, terms, **node.attributes)
    return way.rule(formula, terms, **node.attributes)


def _plan_group(p: Planner, group: _Group, ways: Mapping[str, Any], values: dict[Port, Term]) -> Tensor:
    formula, factors = Formula(group.result.dtype), []
    for node in reversed(group.nodes):
        way = ways[node.operator]
        terms: list[Any] = _terms(node.inputs, values, group.result)
        if isinstance(way, Product):
            a, b = terms[way.factors]
            factors, terms = [a, b.swapped() if way.transposes_right else b], terms[way.rest]
        result = values[Port(node.name)] = _extend(formula, node, way, terms)
    if isinstance(result, Tensor) and not factors:  # Nothing but identities.
        return result
    out = p.temporary(*group.result)
    if factors:
        plan_product(p, factors[0], factors[1], out, _epilogue(formula, result))
    else:
        plan_formula(p, formula, result, out)
    return out


def _epilogue(formula: Formula, result: Term) -> Epilogue | None:
    if result == _PRODUCT:
        return None
    body = "\n    ".join(formula.body(result))
    helpers = specialisation({"Lanes": "Acc", "LaneBits": "u32"})
    helpers += "\n\n" + activations(formula.functions)
    return Epilogue(body, tuple(formula.operands), tuple(formula.scalars), helpers)


def _terms(sources: Sequence[Any], values: Mapping[Port, Term], result: Spec) -> list[Term]:
    return [values[x] if isinstance(x, Port) else number_for(x, result.dtype, "a number") for x in sources]
