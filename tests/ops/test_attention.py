from dataclasses import replace

import numpy as np
import pytest

import shaderir
from shaderir import ops
from shaderir.ops.kernels.lanes import simd_lanes
from shaderir.ops.library.attention.operators import ATTENTION
from shaderir.ops.library.attention.rotary import ROTARY_EMBEDDING
from shaderir.ops.library.attention.tiles import choose_tile
from tests.ops.support import assert_matches_reference, interpret, laid_out, planned, planned_as, random

attention = ops.scaled_dot_product_attention


def factors(lead, queries, keys, size=8, value_size=8, key_lead=None, dtype=np.float32):
    key_lead = lead if key_lead is None else key_lead
    shapes = (*lead, queries, size), (*key_lead, keys, size), (*key_lead, keys, value_size)
    return [random(shape, dtype, seed) for seed, shape in enumerate(shapes)]


def test_against_the_formula():
    q, k, v = factors((2, 3), 37, 45)
    bias = random((3, 37, 45), seed=5)
    powers = np.exp(np.einsum("bhqe,bhke->bhqk", q, k, dtype=np.float64) / np.sqrt(8) + bias)
    expected = np.einsum("bhqk,bhke->bhqe", powers, v) / powers.sum(-1, keepdims=True)
    np.testing.assert_allclose(attention(q, k, v, bias), expected, atol=3e-6)
    assert [d.name for d in ops.explain(attention, q, k, v, bias).dispatches] == ["attention"]


@pytest.mark.parametrize("kind", ["cpu", "discrete"])
def test_many_and_few_rows_with_every_option(device, kind):
    with planned_as(device, kind):
        for queries, keys in (21, 30), (1, 77):
            q, k, v = factors((2, 4), queries, keys, 20, 12, key_lead=(2, 2))
            mask = random((2, 1, queries, keys)) > -1
            mask[1, 0, 0] = False
            for lengths, options in (
                ([keys, 9], {"is_causal": True}),
                ([keys - 2, 0], {"window": (5, 2), "scale": 0.7}),
            ):
                inputs = [q, k, v, mask, np.int32(lengths)]
                assert_matches_reference(ATTENTION, inputs, enable_gqa=True, softcap=3.0, **options)


def test_a_few_rows_with_whole_registers_of_columns(device):
    q, k, v = factors((2, 4), 2, 21, 32, 16, key_lead=(2, 2), dtype=np.float16)
    bias = random((2, 4, 2, 21), np.float16)
    bias[0, 0, 0], bias[0, 1, 1, 20] = -np.inf, np.nan
    options = {"enable_gqa": True, "window": (11, None), "is_causal": True}
    assert_matches_reference(ATTENTION, [q, k, v, bias, np.int32([21, 1])], **options)
    if simd_lanes(device.info):
        (step,) = ops.explain(attention, q, k, v, bias, **options).dispatches
        assert step.name == "attention_row"
    (expected,) = ATTENTION.evaluate([q, k, v], ATTENTION.checked_attributes(options))
    np.testing.assert_allclose(interpret(device, attention, q, k, v, **options), expected, atol=2e-3)


def test_a_gpu_splits_long_keys_between_workgroups(device):
    q, k, v = factors((2,), 1, 1100)
    bias = random((2, 1, 1100))
    bias[0, 0, :700], bias[1] = -np.inf, -np.inf
    with planned_as(device, "discrete"):
        assert [d.name for d in ops.explain(attention, q, k, v, bias).dispatches][-1] == "attention_merge"
        assert_matches_reference(ATTENTION, [q, k, v, bias])


@pytest.mark.parametrize(
    ("kind", "queries", "keys"), [("cpu", 19, 6), ("discrete", 11, 6), ("discrete", 2, 520)]
)
def test_in_the_interpreter(device, kind, queries, keys):
    q, k, v = factors((2,), queries, keys, 21, 5, key_lead=(1,))
    options = {"is_causal": True, "offset": keys - queries}
    with planned_as(device, kind):
        found = interpret(device, attention, q, k, v, **options)
    (expected,) = ATTENTION.evaluate([q, k, v], ATTENTION.checked_attributes(options))
    np.testing.assert_allclose(found, expected, atol=3e-6)


def test_a_team_fits_the_narrowest_subgroup_that_intel_may_run(device):
    info = replace(device.info, kind="integrated", subgroup_sizes=(32,), features={"subgroupShuffle"})
    teams = [choose_tile(replace(info, vendor=name), 1, 64, 64, 256).TEAM for name in ("apple", "intel")]
    assert teams == [16, 8]


def test_layouts_and_batches_that_broadcast(device):
    q, k, v = factors((2, 3, 2, 2), 5, 7, 6, 3, key_lead=(3, 1, 2), dtype=np.float16)
    for layout in "permuted", "offset":
        assert_matches_reference(ATTENTION, [q, k, v], [laid_out(x, layout, device) for x in (q, k, v)])
    assert_matches_reference(ATTENTION, factors((), 5, 7, 6, 3, dtype=np.float16))


def test_pieces_keep_their_positions(device):
    inputs = factors((3,), 70, 40, key_lead=(1,))
    with planned_as(device, maxStorageBufferRange=2048):
        assert len(ops.explain(attention, *inputs, is_causal=True).dispatches) >= 6
        assert_matches_reference(ATTENTION, inputs, is_causal=True, offset=-20)


def test_extreme_scores():
    q, k, v = factors((2, 3), 37, 45)
    bias = np.zeros((3, 37, 45), np.float32)
    bias[0, 0], bias[0, 1], bias[0, 2, 7], bias[0, 3, 9] = -np.inf, np.finfo("f4").min, np.nan, np.inf
    bias[0, 4, :44], bias[0, 5, 30] = -np.inf, 1e30
    found = attention(q, k, v, bias)[0, 0]
    assert not found[0].any() and np.isnan(found[2:4]).all() and np.isfinite(found[4:]).all()
    np.testing.assert_allclose(found[[1, 4, 5]], [v[0, 0].mean(0), v[0, 0, 44], v[0, 0, 30]], atol=1e-6)


def test_empty_inputs():
    assert attention(*factors((2,), 0, 5)).shape == (2, 0, 8)
    assert attention(*factors((0,), 3, 5)).shape == (0, 3, 8)
    np.testing.assert_array_equal(attention(*factors((2,), 1, 0)), np.zeros((2, 1, 8)))


def test_memory_is_linear_in_the_length(device):
    plan = planned(replace(device.info, kind="discrete"), ATTENTION, *[(1, 8, 32768, 64)] * 3)
    assert plan.temporary_bytes < 8 * 32768 * 64 * 4
    assert max(dispatch.share for dispatch in plan.dispatches) <= 1  # No dispatch is long enough for a reset.


@pytest.mark.parametrize("kind", ["cpu", "discrete"])
@pytest.mark.parametrize("features", [frozenset(), frozenset({"subgroupShuffle"})])
def test_tiles_fit_any_device(device, kind, features):
    info = replace(device.info, kind=kind, features=features, subgroup_sizes=(8, 32))
    for rows in 1, 3, 9, 1000:
        for columns in 1, 64, 80, 1024:
            tile = choose_tile(info, 4, rows, 5000, columns)
            assert (8 if features else 1) >= tile.TEAM and 0 < tile.TEAM * tile.SLICES * tile.BANDS <= 128


def test_a_gpu_reads_a_cache_in_whole_sectors(device):
    q, k, v = factors((1,), 1, 128, 64, 64)
    info = replace(device.info, kind="discrete", subgroup_sizes=(32,))
    (step,) = planned(info, ATTENTION, q.shape, k.shape, v.shape).dispatches
    kernel = shaderir.Profiler().kernel(step.wgsl)
    arrays = {"query": q, "key": k, "value": v, "out": np.zeros_like(q)}
    bound = {name: x.reshape(-1).view(np.uint8) for name, x in arrays.items()}
    lines = kernel.dispatch(step.workgroups, params=step.params, **bound).lines
    assert sum(line.bank_conflicts for line in lines) == 0
    assert 32 * sum(line.sectors_touched for line in lines) < 1.1 * (k.nbytes + v.nbytes)


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        ([(3, 8), (5, 7), (5, 8)], {}, r"must be \[..., L, E\]"),
        ([(4, 3, 8), (2, 5, 8), (2, 5, 8)], {}, "pass enable_gqa=True"),
        ([(4, 3, 8), (3, 5, 8), (3, 5, 8)], {"enable_gqa": True}, "do not divide"),
        ([(3, 8), (5, 8), (5, 8), (2, 3, 5)], {}, "attn_mask has shape"),
        ([(3, 8), (5, 8), (5, 8)], {"window": (-1, 0)}, "cannot be negative"),
        ([(3, 8), (5, 8), (5, 8)], {"softcap": 0}, "must be positive"),
        ([(1, 1028), (1, 1028), (1, 8)], {}, "1 to 1024"),
    ],
)
def test_refusals(shapes, options, message):
    with pytest.raises(shaderir.ArgumentError, match=message):
        attention(*map(random, shapes), **options)


@pytest.mark.parametrize("interleaved", [False, True])
def test_rotary_embedding_multiplies_complex_numbers(device, interleaved):
    x, angles = random((2, 3, 5, 11)), random((5, 4), seed=1)
    real, imaginary = (np.s_[0:8:2], np.s_[1:8:2]) if interleaved else (np.s_[:4], np.s_[4:8])
    expected, turned = x.copy(), (x[..., real] + 1j * x[..., imaginary]) * np.exp(1j * angles)
    expected[..., real], expected[..., imaginary] = turned.real, turned.imag
    tables = np.cos(angles), np.sin(angles)
    np.testing.assert_allclose(ops.rotary_embedding(x, *tables, interleaved=interleaved), expected, atol=1e-6)
    with planned_as(device, maxStorageBufferRange=512):
        assert_matches_reference(ROTARY_EMBEDDING, [x, *tables], interleaved=interleaved)
    with pytest.raises(shaderir.ArgumentError, match="one angle for each pair"):
        ops.rotary_embedding(x[..., :6], *tables)
