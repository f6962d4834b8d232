"""The row for Einsum, which becomes transposes, matrix products and sums."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from shaderir.core.errors import ArgumentError
from shaderir.graph.nodes import Port
from shaderir.graph.onnx.row import OnnxNode, Row
from shaderir.ops.dtypes import F16, F32, NUMBERS

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


class _Operand(NamedTuple):
    """A label is a letter of the equation, or a number for an axis that an ellipsis stands for."""

    port: Port
    labels: list[str]


def _einsum(node: OnnxNode) -> Port:
    terms, wanted = _equation(node)
    ports, dtype = node.inputs, node.dtype
    if dtype == F16:  # Widened first, so that the result is rounded once.
        ports = [node.add("astype", port, dtype=F32, suffix="widened") for port in ports]
    total = _Operand(ports[0], terms[0])
    for index in range(1, len(terms)):
        needed = set(wanted).union(*terms[index + 1 :])
        product = _product(node, total, _Operand(ports[index], terms[index]), needed)
        total = _summed(node, product, needed)
    result = _arranged(node, _summed(node, total, wanted), wanted)
    return node.add("astype", result, dtype=F16, suffix="result") if dtype == F16 else result


def _equation(node: OnnxNode) -> tuple[list[list[str]], list[str]]:
    """The labels of each input, and those of the result."""
    equation = node.attributes["equation"]
    left, arrow, right = equation.replace(" ", "").partition("->")
    texts = left.split(",")
    if len(texts) != len(node.inputs):
        raise ArgumentError(f"equation {equation!r} has {len(texts)} terms for {len(node.inputs)} inputs")
    terms = [
        _labels(text, node.rank(index) - len(text) + 3 if "..." in text else 0)
        for index, text in enumerate(texts)
    ]
    known = {label for term in terms for label in term}
    if not arrow:
        right = "..." + "".join(sorted(x for x in known if x.isalpha() and left.count(x) == 1))
    wanted = _labels(right, sum(label.isdigit() for label in known))
    if not known.issuperset(wanted):
        raise ArgumentError(f"the result of equation {equation!r} has a letter that no input has")
    return terms, wanted


def _labels(text: str, unnamed: int) -> list[str]:
    """The `unnamed` axes of an ellipsis are numbered from the last, so that they broadcast as in NumPy."""
    found = _TERM.fullmatch(text)
    if not found:
        raise ArgumentError(f"{text!r} is not a term of an equation")
    labels = [*found[1], *map(str, range(unnamed if found[2] else 0, 0, -1)), *found[3]]
    if len(set(labels)) < len(labels):
        raise ArgumentError(f"{text!r} repeats a letter, and diagonals are not supported")
    return labels


def _product(node: OnnxNode, a: _Operand, b: _Operand, needed: Collection[str]) -> _Operand:
    """A matrix product sums one of the shared labels that are not `needed`. Any others stay as batch axes."""
    labels = list(dict.fromkeys(a.labels + b.labels))
    shared = [x for x in a.labels if x in b.labels and x not in needed]
    if not shared or node.dtype not in NUMBERS:
        factors = _arranged(node, a, labels), _arranged(node, b, labels)
        return _Operand(node.add("multiply", *factors, suffix="products"), labels)
    # Where a factor has no label of its own, an axis of length 1 stands in.
    rows = next((x for x in reversed(a.labels) if x not in b.labels), "rows")
    columns = next((x for x in reversed(b.labels) if x not in a.labels), "columns")
    depth = shared[-1]
    batch = [x for x in labels if x not in (rows, depth, columns)]
    factors = _arranged(node, a, [*batch, rows, depth]), _arranged(node, b, [*batch, depth, columns])
    return _Operand(node.add("matmul", *factors), [*batch, rows, columns])


def _summed(node: OnnxNode, x: _Operand, kept: Collection[str]) -> _Operand:
    axes = [axis for axis, label in enumerate(x.labels) if label not in kept]
    if not axes:
        return x
    # The transpose checks that the operand has as many axes as labels.
    port, dtype = _arranged(node, x, x.labels), F32 if node.dtype == F16 else node.dtype
    total = node.add("sum", port, axis=axes, dtype=dtype, suffix="sum")
    return _Operand(total, [label for label in x.labels if label in kept])


def _arranged(node: OnnxNode, x: _Operand, labels: Sequence[str]) -> Port:
    """A view with these axes. Those that the operand lacks have length 1."""
    order = [x.labels.index(label) for label in labels if label in x.labels]
    port = node.add("transpose", x.port, axes=order, suffix="arranged")
    lacking = [axis for axis, label in enumerate(labels) if label not in x.labels]
    return node.add("expand_dims", port, axis=lacking, suffix="aligned") if lacking else port


ROWS: dict[str, Row] = {"Einsum": Row(_einsum)}
