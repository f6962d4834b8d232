"""The parts of `make test-gpu-compilers` that need no driver of a GPU."""

from shaderir.ops.definition import REGISTRY
from tests.gpu_compilers.assembly import inner_loop
from tests.ops import workloads
from tests.ops.matmuls.devices import as_gpu

AMD = """BB0:
\tv_fmac_f32_e32 v0, v1, v2 ; before the loop
\ts_branch BB2
BB1:
\tds_load_b64 v[2:3], v8
\ts_waitcnt lgkmcnt(0)
\tv_fmac_f32_e32 v0, v1, v2
\tv_fma_f32 v4, v1, v3, v4
BB2:
\ts_cmp_ge_u32 s7, s6
\ts_cbranch_scc0 BB1
\tv_fmac_f32_e32 v0, v1, v2 ; after the loop
\ts_endpgm
"""
NVIDIA = """block.u 0 L0 [] -> {
      r0      = ffma.ftz r1 r2 r0   // delay=1
} -> [1]
block.u 1 L1 [0, 3] -> {
@!p0            bra pT L3           // delay=1
} -> [2, 3]
block.u 2 L2 [1] -> {
                exit                // delay=1
} -> []
block.u 3 L3 [1] -> {
@p1   r0      = ffma.ftz r1 r2 r0   // delay=1
      r4..8   = hmma.m16n8k16.f32 r8..12 r2..4 r4..8
                bra pT L1           // delay=1
} -> [1]
"""


def test_only_the_loop_is_counted_wherever_its_blocks_lie():
    amd, nvidia = inner_loop({"ACO IR": "", "Assembly": AMD}), inner_loop({"NAK assembly": NVIDIA})
    assert (amd.instructions, amd.multiply_adds, amd.matrix_products) == (6, 2, 0)
    assert (nvidia.instructions, nvidia.multiply_adds, nvidia.matrix_products) == (4, 1, 1)


def test_every_operator_has_a_workload_that_plans(device):
    every = [*workloads.PRODUCTS, *workloads.OTHERS, *workloads.of_the_other_operators()]
    planned = {workload.operator for workload in every if workload.plan(as_gpu(device.info)).dispatches}
    assert planned == {name for name, operator in REGISTRY.items() if operator.built_in and operator.plan}
