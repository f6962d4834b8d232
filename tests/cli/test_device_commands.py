"""run, matmul and devices."""

import io
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

A = np.arange(8, dtype=np.float32)
PARAMS = '--in params={"scale":2,"shift":[0,10]}'
RUN = f"run k.wgsl --in a=a.npy {PARAMS}"


@pytest.fixture(autouse=True)
def _arrays(cli):
    np.save("a.npy", A)


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize("where", ["", "--device interpreter", "--time", "-p optimize --no-bounds-checks"])
def test_an_output_is_allocated(cli, device, where):
    result = cli(f"{RUN} --workgroups 2,1,1 --out result=r.npy {where}")
    np.testing.assert_array_equal(np.load("r.npy"), A * 2 + 10, strict=True)
    assert (" ms  main" in result.stderr) == (where == "--time")


def test_shapes_overrides_and_threads(cli, device):
    cli(f"{RUN} --threads 8 --override gain=0.5 --out result=r.npy --shape result=2,4")
    np.testing.assert_array_equal(np.load("r.npy"), (A + 10).reshape(2, 4))


def test_an_output_starts_from_its_input(cli):
    Path("p.json").write_text('{"scale": 1, "shift": [0, 0]}')
    line = "run k.wgsl --device interpreter --in params=p.json --in a=-"
    piped = cli(f"{line} --workgroups 2 --in result=a.npy --out result=-", stdin=npy(A.astype(">f4")))
    np.testing.assert_array_equal(np.load(io.BytesIO(piped.stdout_bytes)), A * 2)
    np.testing.assert_array_equal(np.load("a.npy"), A)
    assert cli(f"{line} --in result=[5,5,5,5]", stdin=npy(A)).stdout == "result = [5. 6. 7. 8.]\n"


@pytest.mark.parametrize("flag", ["", "--time"])
def test_structs_and_padded_vectors(cli, device, flag):
    Path("s.wgsl").write_text("""
        struct Tally { count: atomic<u32>, ids: array<vec3u> }
        @group(0) @binding(0) var<storage, read_write> tally: Tally;
        @group(0) @binding(1) var<storage, read_write> points: array<vec3f>;
        @compute @workgroup_size(2) fn main(@builtin(global_invocation_id) id: vec3u) {
            atomicAdd(&tally.count, 1);
            tally.ids[id.x] = id;
            points[id.x] *= 2;
        }""")
    np.save("p.npy", A[:6].reshape(2, 3))
    assert "'points' needs an --in" in cli(f"run s.wgsl --out tally=t.npy {flag}", status=1).stderr
    cli(f"run s.wgsl --in points=p.npy --out points=q.npy --out tally=t.npy {flag}")
    assert np.load("q.npy").tolist() == [[0, 2, 4], [6, 8, 10]]
    assert (np.load("t.npy")["count"], np.load("t.npy")["ids"].tolist()) == (2, [[0, 0, 0], [1, 0, 0]])
    np.save("p.npy", np.zeros((2, 3)))
    assert "'points'" in cli(f"run s.wgsl --in points=p.npy {flag}", status=1).stderr


def test_the_interpreter_checks(cli):
    line = f"{RUN} --device interpreter --workgroups 3"
    assert cli(line, status=1).stderr.startswith("k.wgsl:10:")
    cli(f"{line} --no-checks")


@pytest.mark.parametrize(
    ("line", "status", "fault"),
    [
        (f"run k.wgsl {PARAMS}", 1, "needs a value for the binding 'a'"),
        (f"{RUN} --in aa=a.npy", 1, "no binding 'aa'"),
        (f"{RUN} --out reslt=r.npy", 1, "did you mean 'result'"),
        (f"{RUN} --out a=r.npy", 1, "'a' is read-only"),
        (f"{RUN} --shape result=99999999999,99999999999", 1, "cannot make an array"),
        ("run k.wgsl --in a=a.npy --in params={scale:1}", 1, "not valid JSON"),
        ("run k.wgsl --in a=2.npy", 1, "cannot read 2.npy"),
        (f"{RUN} --workgroups 1,2,3,4", 2, "one to three numbers"),
        (f"{RUN} --workgroups -1", 2, "whole numbers"),
        (f"{RUN} --workgroups 1 --threads 4", 2, "not both"),
        (f"{RUN} --in a=b.npy", 2, "given twice"),
        (f"{RUN} --time", 2, "--time does not apply to the interpreter"),
    ],
)
def test_mistakes(cli, line, status, fault):
    assert fault in cli(f"{line} --device interpreter", status=status).stderr
    assert not Path("r.npy").exists()


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


@pytest.mark.parametrize(
    ("data", "fault"),
    [
        (npy(A.astype(np.float64)), "float64"),
        (npy(np.array([Trap()])), "never unpickled"),
        (pickle.dumps(Trap()), "is not one"),
        (b"PK\x03\x04", ".npz"),
        (b"", "is empty"),
        (npy(A)[:-3], "damaged"),
        (npy(A)[:20], "damaged"),
        (npy(A).replace(b"(8,)", b"((8,"), "damaged"),
        (npy(A).replace(b"(8,), }" + b" " * 15, b"(8888888888888888,), }"), "damaged"),
    ],
    ids=["float64", "objects", "pickle", "npz", "empty", "short", "cut header", "bad header", "huge"],
)
def test_bad_arrays(cli, data, fault):
    Path("a.npy").write_bytes(data)
    assert fault in cli(f"{RUN} --device interpreter", status=1).stderr
    assert not Path("sprung").exists()


def test_an_onnx_model(cli, device):
    onnx = pytest.importorskip("onnx")
    text = '<ir_version: 9, opset_import: ["" : 20]> g (float[N] x) => (float[N] y) { y = Mul(x, x) }'
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    cli("run model.onnx --in x=a.npy --out y=y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), A * A)
    assert "no output 'z'" in cli("run model.onnx --in x=a.npy --out z=y.npy", status=1).stderr
    cli("run model.onnx --workgroups 2", status=2)
    cli("run model.onnx --device interpreter", status=2)


def test_an_onnx_model_is_timed(cli, device):
    onnx = pytest.importorskip("onnx")
    text = """<ir_version: 9, opset_import: ["" : 20]> g (float[8] x, int64[2] shape) => (float[A, A] y) {
        r = Reshape(x, shape) t = Transpose(r) p = MatMul(r, t) y = Softmax(p) }"""
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    np.save("shape.npy", np.array([2, 4], np.int64))
    result = cli("run model.onnx --in x=a.npy --in shape=shape.npy --out y=y.npy --time")
    np.testing.assert_allclose(np.load("y.npy"), [[0, 1], [0, 1]], atol=1e-6)
    *times, total = map(float, re.findall(r"([\d.]+) ms ", result.stderr))
    assert len(times) >= 2
    assert total == pytest.approx(sum(times), abs=0.01)


@pytest.mark.parametrize("where", ["", "--device interpreter"])
def test_prints_keep_out_of_an_array_on_standard_output(cli, device, where):
    Path("p.wgsl").write_text("""enable shaderir_print; @group(0) @binding(0) var<storage, read_write> r: f32;
        @compute @workgroup_size(1) fn main() { r = 2; print(77); }""")
    result = cli(f"run p.wgsl --out r=- {where}")
    assert result.stdout_bytes == npy(np.float32(2))
    assert ": 77" in result.stderr


def test_matmul(cli, device):
    np.save("b.npy", np.asfortranarray(np.outer(A, A[:3])))
    cli("matmul a.npy b.npy -o c.npy")
    np.testing.assert_allclose(np.load("c.npy"), A @ np.load("b.npy"))
    assert "(8, 3)" in cli("matmul b.npy b.npy -o c.npy", status=1).stderr
    assert "no device matches" in cli("matmul a.npy b.npy -o c.npy --device abacus", status=1).stderr


def test_devices(cli, device):
    (default,) = [one for one in json.loads(cli("devices --format json").stdout) if one["default"]]
    assert default["name"] == device.info.name
    assert str(device.info.limits["maxStorageBufferRange"]) in cli("devices").stdout


def test_a_whole_float_in_a_list_does_not_round_its_large_integers(cli):
    Path("u.wgsl").write_text("""
        @group(0) @binding(0) var<storage, read_write> x: array<i64>;
        @compute @workgroup_size(1) fn main() { x[1] += 1; }""")
    line = "run u.wgsl --device interpreter --in"
    assert cli(line, f"x=[{2**63 - 1}, 3.0]").stdout.split() == ["x", "=", f"[{2**63 - 1}", "4]"]
    assert "out of the range of i64" in cli(line, f"x=[-1, {2**63}]", status=1).stderr
    assert "too large a float" in cli(line, "x=[1, 1e18]", status=1).stderr


def test_json_numbers_nulls_and_raw_bytes(cli):
    Path("u.wgsl").write_text("""
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size(1) fn main() { x[0] += 1; }""")
    line = "run u.wgsl --device interpreter --in"
    assert cli(line, "x=[3.0, 1e3]").output == "x = [   4 1000]\n"
    assert "needs whole numbers, but got 3.5" in cli(line, "x=[1, 3.5]", status=1).stderr
    assert "out of the range of u32" in cli(line, "x=[-1.0]", status=1).stderr
    assert "x[1] is null" in cli(line, "x=[3, null]", status=1).stderr
    np.save("image.npy", np.uint8([1, 0, 0, 0]))
    result = cli(line, "x=image.npy")
    assert result.stdout == "x = [2 0 0 0]\n"
    assert "warning: 'x' is array<u32>, so its uint8 array is bound as raw bytes" in result.stderr
