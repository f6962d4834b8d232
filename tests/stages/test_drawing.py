"""Our SPIR-V draws the same pictures as the WGSL that it came from."""

import numpy as np
import pytest

import shaderir
from tests.stages.painter import paint
from tests.stages.scenes import SCENES


def separately(source):
    return [shaderir.compile(source, name).spirv for name in ("vs", "fs")]


def optimized_in_one_module(source):
    shaders = shaderir.compile_module(source, passes=["optimize"])
    return [shaders[name].spirv for name in ("vs", "fs")]


WAYS = [separately, optimized_in_one_module]


@pytest.fixture(scope="module")
def pictures(driver_for_dawn, capable_driver):
    """By scene and way, where None is the WGSL itself. Dawn starts once for all of them."""
    jobs = {(name, None): (scene.source, scene.source, scene) for name, scene in SCENES.items()}
    jobs |= {(name, way): (*way(scene.source), scene) for name, scene in SCENES.items() for way in WAYS}
    return dict(zip(jobs, paint(jobs.values()), strict=True))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", SCENES)
def test_the_picture_is_the_same(pictures, name, way):
    expected, got = pictures[name, None], pictures[name, way]
    assert isinstance(expected, dict), expected
    assert isinstance(got, dict), got
    assert all(len(np.unique(picture)) > 1 for picture in expected["colours"])
    for part in expected:
        np.testing.assert_allclose(got[part], expected[part], rtol=1e-5, atol=1e-5, err_msg=part)


def test_a_discarded_fragment_keeps_only_its_earlier_writes(pictures):
    picture = pictures["discard", separately]
    y, x = np.indices(picture["marks"].shape)
    discarded = (x + 2 * y) % 3 == 0
    np.testing.assert_array_equal(picture["marks"], np.where(discarded, 1, 11))
    np.testing.assert_array_equal(picture["depths"] == 1, discarded)


def test_a_discarded_fragment_stores_no_texel(pictures):
    picture = pictures["sample_after_discard", separately]
    np.testing.assert_array_equal(picture["stamps"], np.where(picture["depths"] == 1, 0, 7))
