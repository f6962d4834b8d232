"""A typical call of every operator, at sizes that bring out the kernels which a GPU gets by default."""

from typing import Any, NamedTuple

import numpy as np

from shaderir import ops  # noqa: F401 (the import registers the operators)
from shaderir.ops.definition import REGISTRY, Spec, as_list
from shaderir.ops.pending import as_result, plan_operator
from shaderir.ops.plan.builder import PlanBuilder
from shaderir.ops.run.eager import call


class Workload(NamedTuple):
    """An input is a shape, or a shape and then a dtype. With neither, it has `dtype`."""

    operator: str
    inputs: tuple[Any, ...]
    attributes: dict[str, Any]
    dtype: str = "f4"

    def __str__(self):
        shapes = " ".join(f"{spec.dtype.str[1:]}[{'x'.join(map(str, spec.shape))}]" for spec in self.specs)
        options = "".join(f" {name}={value}" for name, value in self.attributes.items())
        return f"{self.operator} {shapes}{options}"

    @property
    def specs(self):
        pairs = [(x[:-1], x[-1]) if x and isinstance(x[-1], str) else (x, self.dtype) for x in self.inputs]
        return [Spec(shape, np.dtype(dtype)) for shape, dtype in pairs]

    def in_half(self):
        return self._replace(dtype="f2")

    def plan(self, info):
        operator, p = REGISTRY[self.operator], PlanBuilder(info)
        specs, attributes = operator.checked_inputs(self.specs), operator.checked_attributes(self.attributes)
        result = operator.result(specs, attributes)
        outputs = plan_operator(
            p, operator, [p.input(*spec) for spec in self.specs], specs, attributes, result
        )
        return p.finish(
            [as_result(p, x, spec.dtype) for x, spec in zip(outputs, as_list(result), strict=True)]
        )

    def submit(self, device):
        """Runs on arrays of zeros, and reads the results."""
        arrays = [device.zeros(*spec) for spec in self.specs]
        results = call(REGISTRY[self.operator], arrays, None, device, **self.attributes)
        return [result.numpy() for result in (results if isinstance(results, list) else [results])]


def work(operator, *inputs, **attributes):
    return Workload(operator, inputs, attributes)


ROWS = (256, 1024)
IMAGES = (2, 32, 32, 32)
HEADS = (1, 8, 256, 64)
_BY_RANK = {1: (2, 32, 1024), 2: IMAGES, 3: (1, 16, 8, 16, 16)}

LARGE = work("matmul", (2048, 64), (64, 2048))
LARGE_LINEAR = work("linear", (2048, 64), (2048, 64), (2048,))
RAGGED = work("linear", (2047, 65), (2047, 65), (2047,))
RAGGED_BYTES = work("matmul_integer", (2047, 63, "u1"), (63, 2047, "i1"))
ROW_BY_MATRIX = work("matmul", (1, 512), (512, 2048))
MATRIX_BY_COLUMN = work("linear", (1, 512), (2048, 512))

PRODUCTS = [
    LARGE,
    LARGE_LINEAR,
    ROW_BY_MATRIX,
    MATRIX_BY_COLUMN,
    RAGGED,
    work("matmul", (128, 256), (256, 64)),
    work("matmul", (32, 256), (256, 512)),
    work("matmul", (4, 512), (512, 1024)),
    work("matmul", (4096, 8, 8), (4096, 8, 8)),
    work("matmul", (64, 8192), (8192, 64)),
    work("addmm", (512,), (32, 256), (256, 512), beta=0.5),
]
OTHERS = [
    work("add", ROWS, (1024,)),
    work("astype", ROWS, dtype="f2"),
    work("where", (*ROWS, "?"), ROWS, ROWS),
    work("transpose", ROWS),
    work("transpose", (*ROWS, "u1")),
    work("transpose", (4, 16, 8, 64), axes=(2, 1, 0, 3)),
    work("concatenate", ROWS, ROWS, axis=1),
    work("split", ROWS, sizes=(512, 512), axis=1),
    work("reshape", ROWS, shape=(-1,)),
    work("expand_dims", ROWS, axis=0),
    work("expand", (1, 1024), shape=ROWS),
    work("slice", ROWS, starts=(0, 64), stops=(256, 576)),
    work("select", ROWS, axis=0, index=1),
    work("tile", ROWS, reps=(2, 2)),
    work("pad", ROWS, widths=(8, 8, 8, 8)),
    work("resize", IMAGES, scales=(1, 1, 2, 2), mode="linear"),
    work("take", ROWS, (64, "i8"), axis=0),
    work("gather", ROWS, (*ROWS, "i4")),
    work("gather_nd", ROWS, (64, 1, "i8")),
    work("scatter_nd", ROWS, (64, 1, "i8"), (64, 1024)),
    work("scatter", ROWS, (*ROWS, "i4"), ROWS),
    work("one_hot", (256, "i4"), num_classes=1024, dtype="f4"),
    work("sum", ROWS),
    work("sum", ROWS, axis=0),
    work("sum", ROWS, axis=1),
    work("argmax", ROWS, axis=1),
    work("cumsum", ROWS, axis=1),
    work("softmax", ROWS),
    work("softmax", ROWS, axis=0),
    work("layer_norm", ROWS, (1024,), (1024,)),
    work("group_norm", IMAGES, (32,), (32,), num_groups=8),
    work("instance_norm", IMAGES),
    work("batch_norm", IMAGES, (32,), (32,)),
    work("conv2d", IMAGES, (64, 32, 3, 3), (64,), padding=1),
    work("conv2d", (8, 8, 64, 64), (256, 8, 3, 3), (256,), padding=1),
    work("conv2d", IMAGES, (32, 1, 3, 3), padding=1, groups=32),
    *(work(f"conv{n}d", x, (64, x[1], *[3] * n)) for n, x in _BY_RANK.items() if n != 2),
    *(work(f"conv_transpose{n}d", x, (x[1], 16, *[2] * n), stride=2) for n, x in _BY_RANK.items()),
    *(work(f"{kind}_pool{n}d", x, kernel_size=2) for kind in ("max", "avg") for n, x in _BY_RANK.items()),
    work("scaled_dot_product_attention", HEADS, HEADS, HEADS, is_causal=True),
    work("scaled_dot_product_attention", (1, 8, 1, 64), HEADS, HEADS),
    work("scaled_dot_product_attention", *[(1, 4, 256, 128)] * 3),
    work("scaled_dot_product_attention", (1, 8, 1, 128), *[(1, 2, 2048, 128)] * 2, enable_gqa=True),
    work("rotary_embedding", HEADS, (256, 32), (256, 32)),
    work("quantize", ROWS, ()),
    work("dequantize", (*ROWS, "i1"), ()),
    work("matmul_integer", (256, 256, "u1"), (256, 512, "i1")),
    RAGGED_BYTES,
    work("matmul_integer", (1, 256, "i1"), (256, 512, "i1")),
    work("linear_nbits", (1, 512), (1024, 16, 16, "u1"), (1024, 16)),
    work("linear_nbits", (2048, 64), (2048, 2, 16, "u1"), (2048, 2)),
]


def of_the_other_operators():
    """For each built-in operator that the lists above leave out, a call with arrays of one shape.

    An operator that needs more than that fails to plan, and must get a line in a list.
    """
    listed = {workload.operator for workload in (*PRODUCTS, *OTHERS)}
    return [
        work(name, *[_plain_input(x) for x in operator.inputs if not x.optional])
        for name, operator in REGISTRY.items()
        if operator.built_in and operator.plan and name not in listed
    ]


def _plain_input(declared):
    return ROWS if np.dtype("f4") in declared.dtypes else (*ROWS, declared.dtypes[0].str)
