import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from shaderir import ops
from shaderir.cli import bench, tune
from shaderir.device import DeviceError
from shaderir.ops.library.matmul import tuning, tuning_file
from shaderir.ops.library.matmul.operators import MATMUL
from shaderir.ops.library.matmul.tuning import Trial
from shaderir.ops.library.matmul.variants import Variant, candidates
from tests.ops.matmuls.devices import as_cpu, as_simd_cpu
from tests.ops.support import planned

VERSION_1 = Path(__file__).with_name("tuning_version_1.json").read_text()
SMALL = Variant("small", (4, 64, 1))


@pytest.fixture(autouse=True)
def path(device, tmp_path, monkeypatch):
    monkeypatch.setenv("SHADERIR_DATA_DIR", str(tmp_path))
    (tmp_path / "tuning").mkdir()
    return tuning_file.path_for(device.info)


def large_tile(info):
    plan = planned(as_cpu(info), MATMUL, (99, 99), (99, 99))
    return [line for line in plan.wgsl.splitlines() if line.startswith("const TILE_")]


def test_a_version_1_file_chooses_the_tile(device, path):
    default = large_tile(device.info)
    path.write_text(VERSION_1)
    assert (
        large_tile(device.info)
        == ["const TILE_M = 16;", "const TILE_N = 64;", "const TILE_K = 4;"]
        != default
    )


def test_a_version_1_file_opens_where_its_kernel_has_gone(device, path):
    def plan():
        return planned(as_simd_cpu(device.info), MATMUL, (96, 99), (99, 96)).wgsl

    default = plan()
    path.write_text(VERSION_1)
    assert plan() == default
    tuning_file.save(device.info, {"large": "simd 32x32x4"})
    assert "const TILE_M = 32;" in plan()
    assert tuning_file.load(device.info) == {"narrow": "cpu 16x32x4", "large": "simd 32x32x4"}


def test_a_variant_that_is_not_offered_gives_way_to_the_default(device, path):
    default = large_tile(device.info)
    path.write_text(VERSION_1.replace("cpu 16x64x4", "cpu 9999x1x1"))
    assert large_tile(device.info) == default


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"version": 2}', "version 2"),
        (b'{"version": 1, "matmul": {"large": 3}}', "not a tuning file"),
        (b"[]", "not a tuning file"),
        (b'{"version": 1, "ma', "Unterminated"),
        (b"\xff", "not UTF-8"),
    ],
)
def test_a_bad_file_costs_only_a_warning(device, path, content, cause):
    path.write_bytes(content)
    with pytest.warns(UserWarning, match=cause):
        assert tuning_file.load(device.info) == {}


def test_saving_keeps_the_other_winners(device, path):
    path.write_text(VERSION_1)
    tuning_file.save(device.info, {"large": "cpu 32x32x4"})
    assert tuning_file.load(device.info) == {"narrow": "cpu 16x32x4", "large": "cpu 32x32x4"}


def test_only_a_right_and_clearly_faster_variant_unseats_the_default():
    first, close, wrong, fast = (Variant("cpu", (rows, 32, 4)) for rows in (1, 2, 3, 4))
    trials = [
        Trial("large", first, 10, 1),
        Trial("large", close, 30, 1.02),
        Trial("large", wrong, problem="wrong result"),
    ]
    assert tuning.winners(trials)["large"].variant == first
    assert tuning.winners([*trials, Trial("large", fast, 12, 1.2)])["large"].variant == fast


def test_a_wrong_kernel_is_caught(device):
    too_many_rows = Variant("small", (8, 64, 1))  # That kernel keeps four sums.
    (trial,) = tuning.search(device, [("small", too_many_rows)], 60)
    assert (trial.gflops, trial.problem) == (0, "wrong result")


def test_no_trial_starts_after_the_budget(device):
    assert not list(tuning.search(device, tuning.schedule(candidates(device.info)), 0))


def test_tensor_cores_are_timed_before_they_are_trusted(device, monkeypatch, caplog):
    half = candidates(device.info).get("half", ())
    if len(half) < 3:
        pytest.skip("the device has fewer than two layouts of subgroup matrices")
    caplog.set_level("INFO", "shaderir")
    for speedups, winner in [((1, 0.2, 0.3), half[0]), ((1, 9, 4), half[1]), ((1, 4, 9), half[2])]:
        by_variant = dict(zip(half, speedups, strict=False))
        monkeypatch.setattr(tuning._Sample, "attempt", lambda _, v, by=by_variant: Trial("half", v, 1, by[v]))
        assert tuning.try_tensor_cores.__wrapped__(device.info) == winner
        assert tuning_file.load(device.info) == {"half": str(winner)}
        assert f"will use {winner} (" in caplog.messages[-1]


def test_a_race_does_not_disturb_the_call_that_starts_it(device, monkeypatch):
    monkeypatch.setattr(tuning, "candidates", lambda _: {"half": [SMALL]})
    monkeypatch.setitem(tuning._SAMPLES, "half", [(1, 8, 8, 8)] * 2)
    x = device.zeros(3)

    def race_and_add():
        assert tuning.try_tensor_cores.__wrapped__(device.info) == SMALL
        ops.add(x, 1, out=x)

    assert [step.name for step in ops.explain(race_and_add).dispatches] == ["map"]
    with device.batch() as batch:
        race_and_add()
    batch.run()
    assert x.numpy().tolist() == [2, 2, 2]


def test_a_variant_that_the_driver_cannot_build_only_loses(device, monkeypatch):
    def refuse(*_):
        raise DeviceError("the driver refused")

    monkeypatch.setattr(tuning, "matmul_with", refuse)
    assert [trial.problem for trial in tuning.search(device, [("small", SMALL)], 60)] == [
        "the driver refused"
    ]


def test_tune_stores_winners_and_reset_forgets_them(device, path):
    result = CliRunner().invoke(tune.command, ["--kind", "small"], catch_exceptions=False)
    winner = json.loads(path.read_text())["matmul"]["small"]
    assert winner in map(str, candidates(device.info)["small"])
    assert winner in result.stdout
    assert CliRunner().invoke(tune.command, ["--reset"]).exit_code == 0
    assert not path.exists()


def test_bench_prints_a_row_for_each_shape():
    result = CliRunner().invoke(
        bench.command, ["3x5x7", "2x4x4x4", "--format", "json"], catch_exceptions=False
    )
    rows = json.loads(result.stdout)["products"]
    assert [row["shape"] for row in rows] == ["3×5×7", "2×4×4×4"]
    assert all(row["gflops"] > 0 and row["error"] < 1e-5 for row in rows)
    assert "3×5×7" in CliRunner().invoke(bench.command, ["3x5x7"]).stdout


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        (bench, ["3x5"]),
        (bench, ["0x1x1"]),
        (bench, ["axbxc"]),
        (tune, ["--seconds", "0"]),
        (tune, ["--kind", "big"]),
    ],
)
def test_bad_usage(command, arguments):
    assert CliRunner().invoke(command.command, arguments).exit_code == 2
