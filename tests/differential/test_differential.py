"""A quick sample of the generated programs. `python -m tests.differential.compare` runs any number."""

from contextlib import closing

import numpy as np
import pytest

import shaderir
from shaderir import ir
from shaderir.core.types import scalar_of
from tests.differential.compare import disagreements
from tests.differential.dawn import Dawn
from tests.differential.programs import EXTRA_SCALARS, generate

EXTENDED_SEEDS = range(8)


@pytest.fixture(scope="module")
def dawn(driver_for_dawn):
    with closing(Dawn()) as dawn:
        yield dawn


@pytest.mark.parametrize("seed", [*range(24), 219])  # 219 has a loop whose variable must be zeroed again.
def test_every_way_of_running_a_program_agrees(seed, device, dawn):
    assert disagreements(generate(seed), device, dawn) == {}


@pytest.mark.parametrize("seed", EXTENDED_SEEDS)
def test_every_way_agrees_on_other_widths_and_subgroups(seed, device, capable_driver):
    assert disagreements(generate(seed, extended=True), device, None) == {}


def test_the_extended_sample_has_every_scalar_and_subgroup_calls():
    modules = [shaderir.parse(generate(seed, extended=True).source) for seed in EXTENDED_SEEDS]
    instructions = [inst for module in modules for inst in module.walk()]
    assert {scalar_of(inst.type) for inst in instructions if isinstance(inst, ir.Binary)} >= set(
        EXTRA_SCALARS
    )
    assert any(isinstance(inst, ir.Builtin) and inst.builtin.startswith("subgroup") for inst in instructions)


def test_a_product_of_two_transposes_need_not_be_square(device):
    source = """
    @group(0) @binding(0) var<storage> a: mat3x4f;
    @group(0) @binding(1) var<storage> b: mat4x2f;
    @group(0) @binding(2) var<storage, read_write> out: mat2x3f;
    @compute @workgroup_size(1) fn main() { let left = transpose(a); out = left * transpose(b); }
    """
    a, b = np.arange(12, dtype=np.float32).reshape(4, 3), np.arange(8, dtype=np.float32).reshape(2, 4)
    out = np.zeros((3, 2), np.float32)
    device.kernel(source).dispatch(1, a=a, b=b, out=out)
    np.testing.assert_array_equal(out, a.T @ b.T)


def test_a_wrong_result_is_noticed(device):
    class Sabotaged:
        def kernel(self, module, **options):
            source = shaderir.to_wgsl(module, keep_source=False).replace("* 31u", "* 33u")
            return device.kernel(source, **options)

    faults = disagreements(generate(0), Sabotaged(), None, only="device")
    assert set(faults) == {"device", "device, optimized", "through SPIR-V and spirv-opt, device"}
    assert all(fault.startswith("words") for fault in faults.values())


def test_a_seed_always_gives_the_same_program():
    assert generate(7)[:2] == generate(7)[:2] != generate(8)[:2]


def test_the_sample_has_every_kind_of_instruction():
    seen = {type(inst) for seed in range(24) for inst in shaderir.parse(generate(seed).source).walk()}
    kinds = {
        kind for kind in vars(ir).values() if isinstance(kind, type) and issubclass(kind, ir.Instruction)
    }
    not_from_compute_shaders = {ir.Instruction, ir.Control, ir.Terminator, ir.Intrinsic, ir.Discard}
    assert kinds - seen <= not_from_compute_shaders
