"""The cost of a chain of matrix products depends on where its brackets stand."""

from functools import cache
from typing import NamedTuple

from shaderir import ir
from shaderir.core.types import Matrix, Vector
from shaderir.ir import Op
from shaderir.transforms.editing.interface import keeps_interface
from shaderir.transforms.registry import transform

_MAX_FACTORS = 16  # The search is cubic, so a longer chain is taken in pieces.


class _Factor(NamedTuple):
    """A vector is one row on the left of a product, and one column on the right."""

    value: ir.Value
    rows: int
    columns: int


@transform("reorder-matrix-chains", changes_rounding=True)
@keeps_interface
def reorder_matrix_chains(module: ir.Module) -> None:
    """Regroups products of matrices and vectors for the fewest multiplications. This changes rounding.

    So `(A * B) * v` becomes `A * (B * v)`. A partial product that has another use stays as it is.
    """
    for function in module.functions:
        for inst in reversed(function.walk()):
            if inst.block is not None and (sides := _sides(inst)):
                _reorder(inst, *sides)


def _sides(value: ir.Value) -> tuple[_Factor, _Factor] | None:
    """The two factors, if the value is a product of matrices, or of a matrix and a vector."""
    if not (isinstance(value, ir.Binary) and value.op is Op.MUL):
        return None
    match value.lhs.type, value.rhs.type:
        case Matrix(_, inner, rows), Matrix(_, columns):
            pass
        case Matrix(_, inner, rows), Vector():
            columns = 1
        case Vector(_, inner), Matrix(_, columns):
            rows = 1
        case _:
            return None
    return _Factor(value.lhs, rows, inner), _Factor(value.rhs, inner, columns)


def _reorder(root: ir.Instruction, left: _Factor, right: _Factor) -> None:
    factors: list[_Factor] = []
    products: list[ir.Instruction] = []

    def flatten(value: ir.Instruction, left: _Factor, right: _Factor) -> int:
        """Returns the multiplications that the chain takes as it is written."""
        products.append(value)
        cost = left.rows * left.columns * right.columns
        for side in (left, right):
            inner = side.value
            parts = _sides(inner) if len(inner.uses) == 1 and len(products) + 1 < _MAX_FACTORS else None
            # `(A * v) * B` is no chain: it makes a column, and then uses that as a row.
            fits = parts and (parts[0].rows, parts[1].columns) == (side.rows, side.columns)
            if parts and fits and isinstance(inner, ir.Instruction) and inner.block is root.block:
                cost += flatten(inner, *parts)
            else:
                factors.append(side)
        return cost

    @cache
    def best(start: int, stop: int) -> tuple[int, int]:
        """The least cost of `factors[start:stop]`, and where its last product splits it."""
        outer = factors[start].rows * factors[stop - 1].columns
        splits = range(start + 1, stop)
        costs = [(best(start, at)[0] + best(at, stop)[0] + outer * factors[at].rows, at) for at in splits]
        return min(costs, default=(0, start))

    def build(start: int, stop: int) -> ir.Value:
        if stop - start == 1:
            return factors[start].value
        at = best(start, stop)[1]
        return ir.Builder.before(root).binary(Op.MUL, build(start, at), build(at, stop))

    if flatten(root, left, right) > best(0, len(factors))[0]:
        root.replace_with(build(0, len(factors)))
        for product in products:
            product.erase()
