"""Attention: softmax(f(query @ key.mT)) @ value, where f is any short chain of elementwise steps."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from shaderir.graph.nodes import Port
from shaderir.graph.patterns.matching import Match
from shaderir.graph.steps import Step
from shaderir.host.strides import Shape
from shaderir.ops.library.attention.chained import CHAINED_ATTENTION, MAX_OPERANDS, SCORES, Link, Slot
from shaderir.ops.library.layout import MATRIX_TRANSPOSE, RESHAPE

_LONGEST_CHAIN = 10
_LARGEST_HEAD = 256  # Past this, two products are faster than the one kernel.
_RESHAPES = ("reshape", "expand_dims", "squeeze", "identity")


def match_attention(match: Match, root: Step) -> Step | None:
    weights, value = root.inputs
    softmax, zeroes_nan = _softmax_behind(match, weights)
    path = _path_from_product(match, softmax.inputs[0], _LONGEST_CHAIN) if softmax else None
    if not (softmax and path and isinstance(value, Port)):
        return None
    match.inner.update(step.name for step in path)
    product, (query, keys) = path[0], path[0].inputs
    if not _suits_kernel(match, query, keys, value):
        return None
    chain, read_in = _chain(match, path)
    # A model may join the batch and the heads for its products, and part them only to apply a mask.
    # An operand that broadcasts then decides the batch's shape, and all else is reshaped to that.
    leads = {lead for port, lead in read_in if match.shape(port)[:-2] != lead}
    if len(read_in) > MAX_OPERANDS or len(leads) > 1:
        return None
    (lead,) = leads or {product.shape[:-2]}
    operands = [port if own == lead else _in_batch(match, port, lead) for port, own in read_in]

    query, query_scale = _unscaled(match, query)
    keys, keys_scale = _unscaled(match, keys)
    key, key_scale = _unscaled(match, _transposed(match, keys))
    is_reshaped = {product.shape[:-2], match.shape(weights)[:-2]} != {lead}
    if is_reshaped:
        batches = [match.shape(x)[:-2] for x in (query, key, value, weights)]
        if batches[0] != batches[1] or batches[2] != batches[3]:
            return None
        query, key, value = (_in_batch(match, x, lead) for x in (query, key, value))
    elif match.shape(query)[-3:-2] == root.shape[-3:-2]:
        key, value = _without_repeated_heads(match, key, value)
    inputs = query, key, value, None, *operands
    attributes = {"scale": query_scale * keys_scale * key_scale, "chain": chain, "zeroes_nan": zeroes_nan}
    if is_reshaped:
        return match.finish(RESHAPE, match.add(CHAINED_ATTENTION, *inputs, **attributes), shape=root.shape)
    return match.finish(CHAINED_ATTENTION, *inputs, **attributes)


def _in_batch(match: Match, port: Port, lead: Shape) -> Port:
    return match.add(RESHAPE, port, shape=lead + match.shape(port)[-2:])


def _suits_kernel(match: Match, *factors: Any) -> bool:
    if not all(isinstance(x, Port) and len(match.shape(x)) > 1 and match.spec(x).size for x in factors):
        return False
    query, _, value = map(match.spec, factors)
    is_small = max(query.shape[-1], value.shape[-1]) <= _LARGEST_HEAD
    return is_small and query.dtype == value.dtype


def _keeps_matrices(match: Match, step: Step) -> bool:
    """Whether the step only renumbers a batch of matrices."""
    is_reshape = step.operator.name in _RESHAPES and len(step.shape) > 1
    return is_reshape and match.shape(step.inputs[0])[-2:] == step.shape[-2:]


def _softmax_behind(match: Match, source: Any) -> tuple[Step | None, bool]:
    """The softmax along the last axis that gives the weights, and whether its NaNs then become zeros."""
    zeroes_nan = False
    while step := match.take(source):
        kind, source = step.operator.name, step.inputs[-1]
        if kind == "softmax":
            rank = len(step.shape)
            return step if rank > 1 and step.attributes["axis"] % rank == rank - 1 else None, zeroes_nan
        if kind == "where":
            test = match.take(step.inputs[0], "isnan")
            if not (test and test.inputs == (source,) and match.number(step.inputs[1]) == 0):
                break
            zeroes_nan = True
        elif not (_keeps_matrices(match, step) or (kind == "astype" and step.results[0].dtype.kind == "f")):
            break
    return None, False


def _path_from_product(match: Match, source: Any, room: int) -> list[Step] | None:
    """A matmul, and the steps that lead from it to the value without adding elements."""
    step = match.producer(source)
    if step is None or not room:
        return None
    if step.operator.name == "matmul":
        return [step]
    if step.operator.elementwise or _keeps_matrices(match, step):
        for port in dict.fromkeys(step.node.ports):
            is_whole = not step.operator.elementwise or match.shape(port) == step.shape
            if is_whole and (path := _path_from_product(match, port, room - 1)):
                return [*path, step]
    return None


def _chain(match: Match, path: list[Step]) -> tuple[tuple[Link, ...], list[tuple[Port, Shape]]]:
    """The path's links, and the other arrays that they read, each with the shape of the link's batch."""
    links = []
    operands: dict[tuple[Port, Shape], Slot] = {}
    for earlier, step in pairwise(path):
        if not step.operator.elementwise:
            continue
        inputs: list[Any] = []
        for source in step.inputs:
            if source == Port(earlier.name):
                inputs.append(SCORES)
            elif not isinstance(source, Port):
                inputs.append(source)
            elif (number := match.number(source)) is not None:
                inputs.append(number)
            else:
                inputs.append(operands.setdefault((source, step.shape[:-2]), Slot(len(operands))))
        links.append(
            Link(step.operator, tuple(inputs), step.attributes, step.checked.inputs, step.results[0])
        )
    return tuple(links), list(operands)


def _unscaled(match: Match, port: Port) -> tuple[Port, float]:
    """The value before it was multiplied or divided by a number, and the factor."""
    scaled = list(match.beside_numbers(match.producer(port, "multiply")))
    if (step := match.producer(port, "divide")) and (divisor := match.number(step.inputs[1])):
        scaled.append((step.inputs[0], 1 / divisor))
    alike = (each for each in scaled if isinstance(each[0], Port) and match.spec(each[0]) == match.spec(port))
    return next(alike, (port, 1.0))


def _transposed(match: Match, port: Port) -> Port:
    """The value with its last two axes swapped. Where it was made by such a swap, that is undone."""
    *lead, rows, columns = match.shape(port)
    swap = match.producer(_reshaped_from(match, port)[-1], "transpose", "matrix_transpose")
    if swap and _swaps_last_axes(swap):
        for source in reversed(_reshaped_from(match, swap.inputs[0])):
            if match.shape(source) == (*lead, columns, rows):
                return source
    return match.add(MATRIX_TRANSPOSE, port)


def _reshaped_from(match: Match, port: Port) -> list[Port]:
    """The value, and then each earlier one that holds the same matrices in a batch of another shape."""
    ports = [port]
    while (step := match.producer(ports[-1])) and _keeps_matrices(match, step):
        ports.append(step.inputs[0])
    return ports


def _swaps_last_axes(step: Step) -> bool:
    rank = len(step.shape)
    given = step.attributes.get("axes") or range(rank)[::-1]
    swapped = [*range(rank - 2), rank - 1, rank - 2]
    return step.operator is MATRIX_TRANSPOSE or [axis % rank for axis in given] == swapped


def _without_repeated_heads(match: Match, key: Port, value: Port) -> tuple[Port, Port]:
    """Where both repeat each head for a group of query heads, the heads themselves."""
    found = []
    for port in key, value:
        joined = match.producer(port, "reshape")
        repeated = match.producer(joined.inputs[0], "expand", "tile") if joined else None
        if not repeated or len(repeated.shape) < 4:
            return key, value
        *batch, heads, group, length, size = repeated.shape
        shapes = match.shape(repeated.inputs[0]), match.shape(port)
        if shapes != ((*batch, heads, 1, length, size), (*batch, heads * group, length, size)):
            return key, value
        found.append((repeated.inputs[0], (*batch, heads, length, size)))
    if found[0][1][:-1] != found[1][1][:-1]:
        return key, value
    key, value = (match.add(RESHAPE, source, shape=shape) for source, shape in found)
    return key, value
