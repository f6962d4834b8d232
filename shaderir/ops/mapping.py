"""Plans elementwise work and copies, for any rank, strides and size."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence

from shaderir.ops.formulas import Formula, Term
from shaderir.ops.planner import Planner
from shaderir.ops.programs import activations, program
from shaderir.ops.tensors import U32, WGSL_TYPES, DType, Tensor, ceil_div, merge_axes

MAX_SCALARS = 8
_MAX_OPERANDS = 8
_AXES = 3  # That map.wgsl and transpose.wgsl walk.
WIDE = 4
WIDE_FROM = 2**12  # Elements. Below this, one kernel serves every size.
_TAIL_FROM = 2**16  # From here, a second dispatch for the last few elements pays for itself.
_TILE = 32
_CPU_LANES, _CPU_ITEMS = 8, 64  # A CPU driver runs a workgroup this small as one SIMD register.
_FORMATS = {"f32": "f", "i32": "i", "u32": "I"}


def max_operands(p: Planner) -> int:
    """How many tensors one formula may read: each takes a binding and a vec4u of push constants."""
    vectors: int = p.info.limits["maxPushConstantsSize"] // 16 - 2 - MAX_SCALARS // 4
    return min(_MAX_OPERANDS, p.bindings - 1, vectors)


def threads(p: Planner) -> int:
    """The size of a workgroup for work that is bound by memory."""
    return 64 if p.info.is_cpu else 256 if p.info.limits["maxComputeWorkGroupInvocations"] >= 256 else 128


def plan_formula(p: Planner, formula: Formula, result: Term, out: Tensor) -> None:
    """Writes `result` to `out`, to whose shape the formula's operands broadcast."""
    body = formula.body(result)
    if not out.size:
        return
    operands = [operand.broadcast_to(out.shape) for operand in formula.operands]
    if merge_axes([out, *operands])[0].ndim > _AXES:
        operands = [x if merge_axes([x])[0].ndim <= 1 else contiguous_copy(p, x) for x in operands]
    for piece in pieces(p, merge_axes([out, *operands])):
        for part in _with_tail_apart(merge_axes(piece)):
            _dispatch_map(p, formula, body, part)


def plan_copy(p: Planner, source: Tensor, out: Tensor) -> None:
    if not out.size:
        return
    # Following the result's order in memory keeps the writes together.
    order = sorted(range(out.ndim), key=lambda axis: -out.strides[axis])
    for piece in pieces(p, merge_axes([out.permuted(order), source.broadcast_to(out.shape).permuted(order)])):
        out, source = merge_axes(piece)
        if out.ndim > _AXES:
            _dispatch_permute(p, source, out)
        elif not p.info.is_cpu and 1 in source.strides[:-1] and source.strides[-1] > 1:
            _dispatch_transpose(p, source, out)
        else:
            plan_formula(p, Formula(out.dtype), source, out)


def contiguous_copy(p: Planner, tensor: Tensor) -> Tensor:
    copy = p.temporary(tensor.shape, tensor.dtype)
    plan_copy(p, tensor, copy)
    return copy


def claimed(p: Planner, tensor: Tensor) -> Tensor:
    """The tensor as a result of the plan: itself where it can be one, else a copy."""
    if not p.claim(tensor):
        tensor = contiguous_copy(p, tensor)
        p.claim(tensor)
    return tensor


def pieces(p: Planner, tensors: Sequence[Tensor]) -> Iterator[Sequence[Tensor]]:
    """Tensors of one shape, halved together until a binding can hold each."""
    large = next((tensor for tensor in tensors if not p.fits(tensor)), None)
    if large is None:
        yield tensors
        return
    axis = max(range(large.ndim), key=lambda axis: (large.shape[axis] - 1) * large.strides[axis])
    length = large.shape[axis]
    half = length // 2 // _TILE * _TILE or length // 2
    for start, stop in (0, half), (half, length):
        yield from pieces(p, [tensor.sliced(axis, start, stop) for tensor in tensors])


def _with_tail_apart(tensors: Sequence[Tensor]) -> list[Sequence[Tensor]]:
    """Long vectors, cut so that all but their last few elements can go in vec4s."""
    size = tensors[0].size
    if tensors[0].ndim != 1 or size < _TAIL_FROM or not size % WIDE:
        return [tensors]
    cut = size - size % WIDE
    return [[tensor.sliced(0, start, stop) for tensor in tensors] for start, stop in ((0, cut), (cut, size))]


def _in_vectors(tensor: Tensor) -> bool:
    """Whether the last axis lies in whole, aligned vec4s."""
    if tensor.size < WIDE_FROM or tensor.strides[-1] != 1:
        return False
    return not any(n % WIDE for n in (tensor.shape[-1], tensor.offset, *tensor.strides[:-1]))


def _placement(p: Planner, tensor: Tensor, width: int, rank: int = _AXES) -> list[int]:
    """The offset and the strides in the tensor's binding, for a last axis that goes in steps of `width`."""
    *outer, last = [0] * (rank - tensor.ndim) + list(tensor.strides)
    unit = width if _in_vectors(tensor) else 1
    return [n // unit for n in (p.offset(tensor), *outer, last * width)]


def _sizes(tensor: Tensor, width: int, rank: int = _AXES) -> list[int]:
    *outer, last = [1] * (rank - tensor.ndim) + list(tensor.shape)
    return [tensor.size // width, *outer, last // width]


def item_type(dtype: DType, width: int) -> str:
    return WGSL_TYPES[dtype] if width == 1 else f"vec{width}<{WGSL_TYPES[dtype]}>"


def _dispatch_map(p: Planner, formula: Formula, body: list[str], tensors: Sequence[Tensor]) -> None:
    out, *operands = tensors
    width = WIDE if _in_vectors(out) else 1
    scalar = WGSL_TYPES[formula.dtype]
    small = out.size < WIDE_FROM
    if p.info.is_cpu:
        team, items = _CPU_LANES, _CPU_ITEMS
    else:  # A GPU wants 16 or 32 bytes in flight from each thread.
        team, items = threads(p), 1 if small else 4 if out.dtype.itemsize * width < 16 else 2
    # Through f32, a copy of f16 could lose subnormal numbers.
    copies = not formula.statements and [x.dtype for x in operands] == [out.dtype]
    shader = program(
        "map",
        functions=_functions(formula, body, operands, width),
        RANK=_AXES if small else out.ndim,
        THREADS=team,
        ITEMS=items,
        UNROLLED=not p.info.is_cpu,
        Item=item_type(out.dtype, width),
        Lanes=item_type(out.dtype if copies else formula.dtype, width),
        LaneBits=item_type(U32, width),
        **{f"In{i}": item_type(x.dtype, width if _in_vectors(x) else 1) for i, x in enumerate(operands)},
    )
    words = [*_sizes(out, width), *(n for tensor in tensors for n in _placement(p, tensor, width))]
    params = struct.pack(f"{len(words)}I{len(formula.scalars)}{_FORMATS[scalar]}", *words, *formula.scalars)
    params += bytes(-len(params) % 16)
    groups = ceil_div(out.size // width, team * items)
    reads = {f"in{i}": operand for i, operand in enumerate(operands)}
    p.dispatch(shader, groups, params, reads=reads, writes={"out": out})


def _functions(formula: Formula, body: list[str], operands: Sequence[Tensor], width: int) -> str:
    """The part of map.wgsl that depends on the formula."""
    scalar = WGSL_TYPES[formula.dtype]
    fields, bindings, loads = ["sizes: vec4u", "out: vec4u"], [], []
    for i, operand in enumerate(operands):
        fields.append(f"in{i}: vec4u")
        bindings.append(f"@group(0) @binding({i + 1}) var<storage> in{i}: array<In{i}>;")
        index = f"dot(at, params.in{i})"
        if width == 1 or _in_vectors(operand):
            loads.append(f"let e{i} = Lanes(in{i}[{index}]);")
        elif operand.strides[-1] == 0:
            loads.append(f"let e{i} = Lanes(vec4(in{i}[{index}]));")
        else:
            loads.append(f"let i{i} = {index} + vec4u(0, 1, 2, 3) * (params.in{i}.w / 4);")
            loads.append(f"let e{i} = Lanes(vec4({', '.join(f'in{i}[i{i}.{c}]' for c in 'xyzw')}));")
    for i in range(len(formula.scalars)):
        fields.append(f"s{i}: {scalar}")
        loads.append(f"let s{i} = Lanes(params.s{i});")
    evaluate = ["fn evaluate(at: vec4u) -> Lanes {", *(f"    {line}" for line in loads + body), "}"]
    return "\n".join(
        [
            f"struct Params {{ {', '.join(fields)} }}",
            *bindings,
            "",
            *evaluate,
            "",
            activations(formula.functions),
        ]
    )


def _dispatch_permute(p: Planner, source: Tensor, out: Tensor) -> None:
    width = WIDE if _in_vectors(source) and _in_vectors(out) else 1
    sizes = _sizes(out, width, out.ndim)
    rows = list(
        zip(sizes, [0] * len(sizes), *(_placement(p, x, width, x.ndim) for x in (source, out)), strict=True)
    )
    words = [word for row in (rows[0], *rows[:0:-1]) for word in row]
    shader = program("permute", RANK=out.ndim, THREADS=threads(p), Item=item_type(out.dtype, width))
    params = struct.pack(f"{len(words)}I", *words)
    p.dispatch(shader, ceil_div(sizes[0], threads(p)), params, reads={"source": source}, writes={"out": out})


def _dispatch_transpose(p: Planner, source: Tensor, out: Tensor) -> None:
    if source.strides[-2] != 1:
        source, out = source.swapped(0, 1), out.swapped(0, 1)
    _, matrices, rows, columns = sizes = _sizes(out, 1)
    if min(rows, columns) < _TILE // 2:  # Most of each tile would be empty.
        plan_formula(p, Formula(out.dtype), source, out)
        return
    shader = program("transpose", T=out.dtype, TILE=_TILE, ROWS=threads(p) // _TILE)
    params = struct.pack("12I", *sizes, *_placement(p, source, 1), *_placement(p, out, 1))
    groups = ceil_div(columns, _TILE), ceil_div(rows, _TILE), matrices
    p.dispatch(shader, groups, params, reads={"source": source}, writes={"out": out})
