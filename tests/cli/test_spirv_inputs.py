"""The commands on SPIR-V, its assembly and GLSL."""

import json
from pathlib import Path

import numpy as np
import pytest

import shaderir
from shaderir.spirv_emit import tools
from shaderir.spirv_read.glslang import compile_glsl
from tests.spirv_read.support import glsl

KERNEL = """\
#version 450
#include "scale.glsl"
layout(local_size_x = 4) in;
layout(constant_id = 0) const float bias = 0.0;
layout(binding = 0) buffer Data { float data[]; };
void main() {
    data[gl_GlobalInvocationID.x] = scaled(data[gl_GlobalInvocationID.x]) + bias;
}
"""
GLSL_OPTIONS = "-I headers -DFACTOR=3.0"


@pytest.fixture
def files(cli):
    Path("headers").mkdir()
    Path("headers/scale.glsl").write_text("float scaled(float x) { return x * FACTOR; }\n")
    Path("k.comp").write_bytes(KERNEL.replace("\n", "\r\n").encode("utf-8-sig"))
    spirv = compile_glsl("k.comp", ["FACTOR=3.0"], ["headers"])
    Path("k.spv").write_bytes(spirv)
    Path("k.spvasm").write_text(tools.disassemble(spirv))
    np.save("data.npy", np.arange(4, dtype=np.float32))


@pytest.mark.parametrize("shader", ["k.spv", "k.spvasm", f"k.comp {GLSL_OPTIONS}"])
def test_every_command_takes_it(shader, cli, files, device):
    assert cli(f"check {shader}").output == ""
    assert "@id(0) override bias" in cli(f"transform {shader} --emit wgsl -p optimize").stdout
    assert "OpFMul" in cli(f"compile {shader} --emit spvasm").stdout
    assert json.loads(cli(f"reflect {shader}").stdout)["bindings"][0]["name"] == "data"
    assert "scaled(data[gl_GlobalInvocationID.x])" in cli(f"explore {shader}").stdout
    for way in ("", "-p optimize", "--device interpreter"):
        cli(f"run {shader} --in data=data.npy --out data=out.npy --threads 4 --override bias=1 {way}")
        assert np.load("out.npy").tolist() == [1, 4, 7, 10]


def test_spirv_is_known_on_standard_input(cli, files):
    for name in ("k.spv", "k.spvasm"):
        assert "fn scaled(" in cli("transform -", stdin=Path(name).read_bytes()).stdout


def test_run_needs_the_ir_only_for_passes(cli, files, device):
    source = """layout(binding = 0) buffer Data { float data[]; };
        layout(buffer_reference) buffer Far { float far; };
        layout(push_constant) uniform Push { Far address; } push;
        void main() { data[0] = uvec2(push.address).x; }"""
    Path("far.spv").write_bytes(glsl(source, "EXT_buffer_reference", "EXT_buffer_reference_uvec2"))
    line = 'run far.spv --in data=data.npy --in push={"address":5} --out data=out.npy --threads 1'
    assert "PhysicalStorageBufferAddresses" in cli(f"{line} -p optimize", status=1).output
    if "bufferDeviceAddress" in device.info.features:
        cli(line)
        assert np.load("out.npy")[0] == 5


def test_glslangs_errors_are_located(cli, files):
    error, *_ = json.loads(cli("check k.comp -I headers --format json", status=1).stdout)["diagnostics"]
    assert (error["path"], error["line"]) == ("headers/scale.glsl", 1) and "FACTOR" in error["message"]
    assert "NAME or NAME=VALUE" in cli("check k.comp -D 1=2", status=2).output
    assert "-D and -I apply only to" in cli("check k.wgsl -DX").output


def test_a_byte_order_mark_in_an_included_file_is_named(cli, files):
    header = Path("headers/scale.glsl")
    header.write_text(header.read_text(), encoding="utf-8-sig")
    assert "starts with a byte order mark" in cli(f"check k.comp {GLSL_OPTIONS}", status=1).output


def test_bad_files_and_missing_tools_are_explained(cli, files, monkeypatch):
    Path("text.spv").write_text("fn main() {}")
    Path("cut.spv").write_bytes(Path("k.spv").read_bytes()[:-8])
    Path("bad.spvasm").write_text("OpCapability Nonsense")
    assert "text.spv: this is not SPIR-V" in cli("check text.spv", status=1).output
    assert "cut short" in cli("compile cut.spv -o out.spv", status=1).output
    assert "cannot read bad.spvasm: spirv-as refused" in cli("check bad.spvasm", status=1).output
    monkeypatch.setenv("PATH", "")
    assert "needs the program glslang; install it" in cli("check k.comp", status=1).output


def test_the_stages_of_one_program_compile_into_one_folder(cli):
    Path("sky.vert").write_text("#version 450\nvoid main() { gl_Position = vec4(1); }")
    Path("sky.frag").write_text("#version 450\nlayout(location = 0) out vec4 c; void main() { c = vec4(1); }")
    cli("compile sky.vert sky.frag --output-dir built")
    assert sorted(path.name.split(".")[1] for path in Path("built").iterdir()) == ["frag", "vert"]


@pytest.mark.parametrize(
    ("name", "advice"), [("k.comp.glsl", "rename it to .comp"), ("k.hlsl", "dxc -spirv")]
)
def test_another_language_gets_advice_in_place_of_wgsls_errors(cli, name, advice):
    Path(name).write_text(KERNEL)
    assert advice in cli(f"check {name}", status=1).output


def test_glsl_that_needs_a_later_spirv(cli):
    Path("k.comp").write_text("""#version 450
        #extension GL_KHR_shader_subgroup_ballot : require
        layout(local_size_x = 4) in;
        layout(binding = 0) buffer Data { uint data[]; };
        void main() { data[gl_LocalInvocationID.x] = subgroupBroadcast(gl_LocalInvocationID.x, data[4]); }""")
    assert "[3 3 3 3 3]" in cli("run k.comp --in data=[0,0,0,0,3] --device interpreter").stdout


def test_a_combined_sampler_takes_settings_and_never_ignores_them(cli, device):
    Path("k.comp").write_text("""#version 450
        layout(local_size_x = 1) in;
        layout(binding = 0) uniform sampler2D image;
        layout(binding = 1) buffer Data { float data[]; };
        void main() { data[0] = textureLod(image, vec2(0.5), 0).x; }""")
    image = np.float16([[0, 8]])
    np.save("image.npy", image)
    line = 'run k.comp --in image=image.npy --in image_sampler={"mag_filter":"linear"}'
    for way in ("", "-p optimize", "--device interpreter"):
        assert "data = [4.]" in cli(f"{line} {way}").stdout
    with pytest.raises(shaderir.ArgumentError, match="no binding 'image_sampler'"):
        kernel = device.kernel(compile_glsl("k.comp"))
        kernel.dispatch(1, image=image, image_sampler=device.sampler(), data=np.zeros(1, np.float32))
