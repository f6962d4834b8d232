"""Exact floats, and the switches that leave out WGSL's guarantees."""

import re
from dataclasses import replace

import numpy as np
import pytest

import shaderir
from shaderir import transforms
from shaderir.spirv_emit.tools import disassemble
from tests.transforms.own_passes import own_passes  # noqa: F401


def shader(body, element="f32", declarations=""):
    return f"""{declarations}
    @group(0) @binding(0) var<storage, read_write> v: array<{element}>;
    @compute @workgroup_size(1) fn main() {{ {body} }}"""


def assembly(source, **options):
    return disassemble(shaderir.compile(source, **options).spirv)


@pytest.mark.parametrize("passes", [[], ["optimize"]], ids=["plain", "optimized"])
def test_compensated_sums_keep_their_error_terms(device, passes):
    source = shader("""
      let rounded = v[0] + v[1];
      let kept = rounded - v[0];
      v[2] = (v[0] - (rounded - kept)) + (v[1] - kept);
      var sum = v[0];
      var lost = 0.0;
      for (var i = 0; i < 4096; i++) {
        let term = v[1] - lost;
        let next = sum + term;
        lost = (next - sum) - term;
        sum = next;
      }
      v[3] = sum;""")
    v = np.float32([1.25, 2.0**-28, 0, 0])
    device.kernel(source, passes=passes, exact_floats=True).dispatch(1, v=v)
    assert v[2:].tolist() == [2.0**-28, 1.25 + 2.0**-16]


def test_nan_infinity_and_signed_zero_are_kept(device):
    source = shader(
        "v[3] = v[0] * 0; v[4] = v[1] - v[1]; v[5] = v[2] + 0; v[6] = f32(v[0] != v[0]); v[7] = v[2] * 0;"
    )
    v = np.float32([np.nan, np.inf, -0.0, 1, 1, 1, 0, 1])
    kernel = device.kernel(source, exact_floats=True)
    kernel.dispatch(1, v=v)
    if "shaderSignedZeroInfNanPreserveFloat32" not in device.info.features:
        pytest.skip("the device cannot keep them")
    if "Mesa 22." in device.info.driver_version:
        pytest.skip("this lavapipe folds a product with 0 all the same")
    assert np.isnan(v[3:5]).all()
    assert v[5:].tobytes() == np.float32([0.0, 1, -0.0]).tobytes()


def test_a_device_that_cannot_keep_them_still_runs_the_shader(device, monkeypatch):
    features = frozenset(name for name in device.info.features if "Preserve" not in name)
    monkeypatch.setattr(device, "info", replace(device.info, features=features))
    text = disassemble(device.kernel(shader("v[0] += v[1];"), exact_floats=True).shader.spirv)
    assert "NoContraction" in text and "Preserve" not in text


@pytest.mark.parametrize("target", ["vulkan1.1", "vulkan1.3"])
def test_every_float_operation_is_marked(target):
    body = """
      let m = mat2x2f(v[0], v[1], v[2], v[3]);
      let x = (m * m * 2 + m) * m[0] * m;
      v[0] = -fma(x.x, x.y, dot(x, x)) / v[1] % v[2] - f32(f16(v[3]) * 2) + f32(i32(v[4]) + 1);"""
    source = shader(body, declarations="enable f16;")
    text = assembly(source, exact_floats=True, target=target)
    operations = r"Op(?:F(?:Add|Sub|Mul|Div|Rem|Negate)|Dot|\w+Times\w+) |OpExtInst \S+ \S+ Fma "
    computed = re.findall(rf"(%\w+) = (?:{operations})", text)
    assert len(computed) == 14
    assert sorted(re.findall(r"OpDecorate (%\w+) NoContraction", text)) == sorted(computed)
    assert sorted(re.findall(r"SignedZeroInfNanPreserve (\d+)", text)) == ["16", "32"]
    assert not re.search("NoContraction|Preserve", assembly(source, target=target))


@pytest.mark.usefixtures("own_passes")
@pytest.mark.parametrize("step", ["fuse-multiply-add", "reorder-matrix-chains", "mine", "my-pipeline"])
def test_passes_that_change_rounding_are_refused(device, step):
    transforms.rewrite("mine", changes_rounding=True)(lambda inst, b: None)
    transforms.pipeline("my-pipeline", ["optimize", "fuse-multiply-add"])
    for build in (shaderir.compile, device.kernel, shaderir.Interpreter().kernel):
        with pytest.raises(shaderir.ArgumentError, match="changes how floats round"):
            build(shader("v[0] = 1;"), passes=[step], exact_floats=True)
        build(shader("v[0] = 1;"), passes=[step])


def test_workgroup_memory_can_be_left_as_it_is():
    source = shader("v[0] = tile[u32(v[1])];", declarations="var<workgroup> tile: array<f32, 64>;")
    zeroed, left = (assembly(source, zero_workgroup_memory=switch) for switch in (True, False))
    assert (zeroed.count("OpStore"), zeroed.count("OpControlBarrier")) == (2, 1)
    assert (left.count("OpStore"), left.count("OpControlBarrier")) == (1, 0)


def test_without_guards_defined_operands_give_the_same_results(device):
    source = shader("let a = v[0]; let b = v[1]; v[2] = a / b; v[3] = a % b; v[4] = a >> u32(b);", "i32")
    guards = "OpSelect|OpBitwiseAnd"
    assert re.search(guards, assembly(source)) and not re.search(
        guards, assembly(source, integer_guards=False)
    )
    v = np.int32([-17, 3, 0, 0, 0])
    device.kernel(source, integer_guards=False).dispatch(1, v=v)
    assert v[2:].tolist() == [-5, -2, -3]
