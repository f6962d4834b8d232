"""Plans map.wgsl and map_simd.wgsl, which write one expression over strided tensors of up to three axes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from shaderir.ops.dtypes import BOOL, in_memory
from shaderir.ops.expression import Expression, Formula, Load, nodes_of, wgsl_function
from shaderir.ops.kernels import lanes
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.plan.kernel_source import kernel_source
from shaderir.ops.plan.params import Struct
from shaderir.ops.plan.tensor import Tensor, ceil_div, merge_axes

AXES = 3
MAX_PARAMETERS = 8
WIDE = 4  # The elements of a vector.
WIDE_FROM = 2**12  # Elements. Smaller tensors all use the one scalar kernel, which saves compiles.
_MAX_LOADS = 8
_TAIL_FROM = 2**16  # From here, a second dispatch for the last few elements pays for itself.
_CUT_UNIT = 32  # Pieces start at multiples of this, so that they stay aligned for vectors.
_CPU_LANES, _CPU_ITEMS = 8, 64  # A CPU driver runs a workgroup this small as one SIMD register.
_SIMD_SUBGROUPS = 32  # The most that lavapipe allows in a workgroup.
_SIMD_ITEMS = 8  # The most elements to a lane.
_SIMD_ROWS, _SIMD_BAND = 8, 8  # In a transpose: the rows of a patch, and the patches down a band.
_MAP = Path(__file__).with_name("map.wgsl")
_MAP_SIMD = Path(__file__).with_name("map_simd.wgsl")


def max_loads(p: PlanBuilder) -> int:
    """How many tensors one dispatch may read: each takes a binding and a vec4u of push constants."""
    taken = 2 + MAX_PARAMETERS // 4  # By the sizes, the result's placement and the parameters.
    vectors: int = p.info.limits["maxPushConstantsSize"] // 16 - taken
    return min(_MAX_LOADS, p.bindings - 1, vectors)


def loaded_by(expression: Expression) -> list[Tensor]:
    """The tensors that an expression reads, in the order of `Formula.tensors`."""
    return list(dict.fromkeys(node.tensor for node in nodes_of(expression) if isinstance(node, Load)))


def plan_map(p: PlanBuilder, expression: Expression, operands: Sequence[Tensor], out: Tensor) -> None:
    """Writes the expression to `out`, reading `operands` in place of the tensors that it loads.

    All have `out`'s shape, which is not empty, and together they merge to at most `AXES` axes.
    """
    for piece in pieces(p, merge_axes([out, *operands])):
        for target, *sources in _with_tail_apart(merge_axes(piece)):
            in_registers = target.size >= WIDE_FROM and 0 < lanes.simd_lanes(p.info) <= target.shape[-1]
            (_dispatch_simd if in_registers else _dispatch)(p, expression, sources, target)


def pieces(p: PlanBuilder, tensors: Sequence[Tensor]) -> Iterator[Sequence[Tensor]]:
    """Tensors of one shape, halved together until a binding can hold each."""
    large = next((tensor for tensor in tensors if not p.fits(tensor)), None)
    if large is None:
        yield tensors
        return
    axis = max(range(large.ndim), key=lambda axis: (large.shape[axis] - 1) * large.strides[axis])
    length = large.shape[axis]
    half = length // 2 // _CUT_UNIT * _CUT_UNIT or length // 2
    for start, stop in (0, half), (half, length):
        yield from pieces(p, [tensor.sliced(axis, start, stop) for tensor in tensors])


def in_vectors(tensor: Tensor) -> bool:
    """Whether the tensor is large, and its last axis lies in whole, aligned vectors."""
    if tensor.size < WIDE_FROM or tensor.strides[-1] != 1:
        return False
    return not any(n % WIDE for n in (tensor.shape[-1], tensor.offset, *tensor.strides[:-1]))


def placement(p: PlanBuilder, tensor: Tensor, width: int, rank: int = AXES) -> tuple[int, ...]:
    """The offset and the strides in the tensor's binding, for a last axis that goes in steps of `width`."""
    *outer, last = [0] * (rank - tensor.ndim) + list(tensor.strides)
    unit = width if in_vectors(tensor) else 1
    return tuple(n // unit for n in (p.offset(tensor), *outer, last * width))


def sizes(tensor: Tensor, width: int, rank: int = AXES) -> tuple[int, ...]:
    """The number of items of `width` elements, and then the length of each axis in such items."""
    *outer, last = [1] * (rank - tensor.ndim) + list(tensor.shape)
    return tensor.size // width, *outer, last // width


def _with_tail_apart(tensors: Sequence[Tensor]) -> list[Sequence[Tensor]]:
    """Long tensors of one axis, cut so that all but their last few elements can go in vectors."""
    size = tensors[0].size
    if tensors[0].ndim != 1 or size < _TAIL_FROM or not size % WIDE:
        return [tensors]
    cut = size - size % WIDE
    return [[tensor.sliced(0, start, stop) for tensor in tensors] for start, stop in ((0, cut), (cut, size))]


def _dispatch(p: PlanBuilder, expression: Expression, operands: Sequence[Tensor], out: Tensor) -> None:
    width = WIDE if in_vectors(out) else 1
    formula = Formula(expression, width)
    threads, items = workgroup(p, out, width)
    reads = {f"in{i}": operand for i, operand in enumerate(operands)}
    kernel = kernel_source(
        _MAP,
        enables=formula.enables,
        generated=_generated(None if _is_copy(expression, out) else formula, operands, width),
        RANK=AXES if out.size < WIDE_FROM else out.ndim,
        THREADS=threads,
        ITEMS=items,
        UNROLLED=not p.info.is_cpu,
        Item=in_memory(out.dtype, width),
        **{f"In{i}": in_memory(x.dtype, width if in_vectors(x) else 1) for i, x in enumerate(operands)},
    )
    placements = {name: placement(p, tensor, width) for name, tensor in {"out": out, **reads}.items()}
    params = Struct("Params", sizes=sizes(out, width), **placements, **formula.fields)
    p.dispatch(kernel, ceil_div(out.size // width, threads * items), params, reads=reads, writes={"out": out})


def _is_copy(expression: Expression, out: Tensor) -> bool:
    """A plain copy skips the formula, because on its way through f32 an f16 could lose subnormal numbers."""
    return isinstance(expression, Load) and expression.tensor.dtype == out.dtype


def _dispatch_simd(p: PlanBuilder, expression: Expression, operands: Sequence[Tensor], out: Tensor) -> None:
    """`out` is at least a register wide."""
    count = lanes.simd_lanes(p.info)
    _, planes, height, length = sizes(out, 1)
    width = _store_width(out, length // count)
    transposes = height >= _SIMD_ROWS and any(x.strides[-2] == 1 < x.strides[-1] for x in operands)
    rows = _SIMD_ROWS if transposes else 1
    band = _SIMD_BAND if transposes and height >= _SIMD_BAND * rows else 1
    wanted = max(2 // width, 1) if transposes else _SIMD_ITEMS // max(width, 2)
    vectors = next(n for n in (wanted, 2, 1) if n <= wanted and n * count * width <= length)
    patches = planes * ceil_div(height, band * rows) * band * ceil_div(length, vectors * count * width)
    deals = out.dtype.itemsize == 4 and width == 2 and not transposes  # See `in_pairs` in the kernel.
    formula = Formula(expression, 1)
    kernel = kernel_source(
        _MAP_SIMD,
        passes=lanes.STRAIGHT_LINE,
        enables=(*lanes.ENABLES, *formula.enables),
        generated=_generated_simd(
            None if _is_copy(expression, out) else formula, operands, transposes, width, deals
        ),
        RANK=out.ndim,
        LANES=count,
        SUBGROUPS=_SIMD_SUBGROUPS,
        ROWS=rows,
        VECTORS=vectors,
        BAND=band,
        WIDTH=width,
        Word=in_memory(out.dtype, width),
        Item=in_memory(out.dtype),
        **{f"In{i}": in_memory(x.dtype) for i, x in enumerate(operands)},
    )
    reads = {f"in{i}": operand for i, operand in enumerate(operands)}
    placements = {name: placement(p, tensor, 1) for name, tensor in {"out": out, **reads}.items()}
    params = Struct("Params", sizes=(patches, planes, height, length), **placements, **formula.fields)
    p.dispatch(kernel, ceil_div(patches, _SIMD_SUBGROUPS), params, reads=reads, writes={"out": out})


def _store_width(out: Tensor, most: int) -> int:
    """How many aligned neighbours a lane can store as one integer of up to 64 bits."""
    for width in 4, 2:
        is_aligned = not any(n % width for n in (out.shape[-1], out.offset, *out.strides[:-1]))
        if out.strides[-1] == 1 and is_aligned and width <= min(most, 8 // out.dtype.itemsize):
            return width
    return 1


def _generated_simd(
    formula: Formula | None, operands: Sequence[Tensor], transposes: bool, width: int, deals: bool
) -> str:
    """As `_generated`. Strides of 0 and 1 are written out, to show which loads are neighbours."""
    parts, statements = [], []
    for i, operand in enumerate(operands):
        name, step = f"in{i}", operand.strides[-1]
        parts.append(f"@group(0) @binding({i + 1}) var<storage> {name}: array<In{i}>;")
        if step:
            parts.append(lanes.lanes_function(name, f"In{i}"))
        down = "row" if transposes and operand.strides[-2] == 1 else f"row * params.{name}.z"
        across = {0: "0", 1: "column"}.get(step, f"column * params.{name}.w")
        statements.append(f"let i{i} = params.{name}.x + plane * params.{name}.y + {down} + {across};")
        apart = f"{1 if deals else width} * {1 if step == 1 else f'params.{name}.w'}"
        statements.append(
            f"let e{i} = {name}_lanes(i{i}, {apart}, lane);" if step else f"let e{i} = {name}[i{i}];"
        )
    loaded = [f"e{i}" for i in range(len(operands))]
    statements.append(f"return Item({formula.call(loaded)});" if formula else "return e0;")
    position = "plane: u32, row: u32, column: u32, lane: u32"
    if deals:
        low, high = (f"bitcast<u32>(item(plane, row, column + {at}, lane))" for at in (0, "LANES"))
        word = f"bitcast<Word>(in_pairs({low}, {high}, lane))"
    else:
        word = f"Word({', '.join(f'item(plane, row, column + {i}, lane)' for i in range(width))})"
    parts.append(wgsl_function(f"item({position}) -> Item", statements))
    parts.append(wgsl_function(f"evaluate({position}) -> Word", [f"return {word};"]))
    return "\n\n".join([*parts, formula.wgsl] if formula else parts)


def workgroup(p: PlanBuilder, out: Tensor, width: int) -> tuple[int, int]:
    """The threads of a workgroup, and the items of each thread."""
    if p.info.is_cpu:
        return _CPU_LANES, _CPU_ITEMS
    if out.size < WIDE_FROM:
        return p.threads, 1
    if out.dtype == BOOL:  # NVK fails on Pascal where a thread has more comparisons under way.
        return p.threads, 1
    return p.threads, 4 if out.dtype.itemsize * width < 16 else 2  # A GPU wants 16 or 32 bytes in flight.


def _generated(formula: Formula | None, operands: Sequence[Tensor], width: int) -> str:
    """The operands' bindings and `evaluate`. With no formula, that returns the one operand."""
    bindings, statements, loaded = [], [], []
    for i, operand in enumerate(operands):
        bindings.append(f"@group(0) @binding({i + 1}) var<storage> in{i}: array<In{i}>;")
        index = f"dot(at, params.in{i})"
        if width == 1 or in_vectors(operand):
            value = f"in{i}[{index}]"
        elif operand.strides[-1] == 0:
            value = f"vec4(in{i}[{index}])"
        else:
            statements.append(f"let i{i} = {index} + vec4u(0, 1, 2, 3) * (params.in{i}.w / 4);")
            value = f"vec4({', '.join(f'in{i}[i{i}.{lane}]' for lane in 'xyzw')})"
        statements.append(f"let e{i} = {value};")
        loaded.append(f"e{i}")
    statements.append(f"return Item({formula.call(loaded)});" if formula else "return e0;")
    evaluate = wgsl_function("evaluate(at: vec4u) -> Item", statements)
    return "\n\n".join(filter(None, ["\n".join(bindings), evaluate, formula.wgsl if formula else ""]))
