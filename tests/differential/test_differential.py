"""A quick sample of the generated programs. `python -m tests.differential.compare` runs any number."""

from contextlib import closing

import pytest

import shaderir
from shaderir import ir
from tests.differential.compare import disagreements
from tests.differential.dawn import Dawn
from tests.differential.programs import generate


@pytest.fixture(scope="module")
def dawn(device):
    if "Mesa 22." in device.info.driver_version:
        pytest.skip("Dawn refuses this lavapipe")
    with closing(Dawn()) as dawn:
        yield dawn


@pytest.mark.parametrize("seed", [*range(24), 219])  # 219 has a loop whose variable must be zeroed again.
def test_every_way_of_running_a_program_agrees(seed, device, dawn):
    assert disagreements(generate(seed), device, dawn) == {}


def test_a_wrong_result_is_noticed(device, dawn):
    class Sabotaged:
        def kernel(self, module, **options):
            source = shaderir.to_wgsl(module).replace("* 31u", "* 33u")
            return device.kernel(source, **options)

    assert set(disagreements(generate(0), Sabotaged(), dawn)) == {"device", "device, optimized"}


def test_a_seed_always_gives_the_same_program():
    assert generate(7)[:2] == generate(7)[:2] != generate(8)[:2]


def test_the_sample_has_every_kind_of_instruction():
    seen = {type(inst) for seed in range(24) for inst in shaderir.parse(generate(seed).source).walk()}
    kinds = {
        kind for kind in vars(ir).values() if isinstance(kind, type) and issubclass(kind, ir.Instruction)
    }
    not_from_compute_shaders = {ir.Instruction, ir.Control, ir.Terminator, ir.Intrinsic, ir.Discard}
    assert kinds - seen <= not_from_compute_shaders
