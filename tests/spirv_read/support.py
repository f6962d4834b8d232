"""Makes SPIR-V from GLSL and from assembly, and runs it in each of the ways that a user can."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

import shaderir
from shaderir.spirv_emit import tools

TYPES = "EXT_shader_explicit_arithmetic_types"
SUBGROUPS = tuple(
    f"KHR_shader_subgroup_{name}"
    for name in ("arithmetic", "ballot", "vote", "shuffle", "shuffle_relative", "clustered", "quad")
)
MATRICES = ("KHR_cooperative_matrix", "KHR_memory_scope_semantics", "KHR_shader_subgroup_basic", TYPES)


@cache
def glsl(source, *extensions, stage="comp", flags=("--target-env", "vulkan1.1")):
    """The source's first line is line 1 of the file k.comp, or k.vert or k.frag."""
    preamble = [f"-P#extension GL_{name} : require" for name in extensions]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, f"k.{stage}").write_text(source)
        command = [
            "glslangValidator",
            "--glsl-version",
            "460",
            *preamble,
            *flags,
            f"k.{stage}",
        ]
        done = subprocess.run([*command, "-o", "k.spv"], cwd=folder, capture_output=True, text=True)
        assert not done.returncode, done.stderr + done.stdout
        return Path(folder, "k.spv").read_bytes()


def assembly(body, declarations="", decorations="", capabilities=""):
    """A compute shader of one invocation. `%in` and `%out` are blocks around arrays of words."""
    return tools.assemble(f"""
        OpCapability Shader
        {capabilities}
        %glsl = OpExtInstImport "GLSL.std.450"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        OpName %in "input"
        OpName %out "output"
        OpDecorate %words ArrayStride 4
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        OpDecorate %in DescriptorSet 0
        OpDecorate %in Binding 0
        OpDecorate %out DescriptorSet 0
        OpDecorate %out Binding 1
        {decorations}
        %void = OpTypeVoid
        %function = OpTypeFunction %void
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %int = OpTypeInt 32 1
        %float = OpTypeFloat 32
        {chr(10).join(f"%u{number} = OpConstant %uint {number}" for number in range(64))}
        %words = OpTypeRuntimeArray %uint
        %block = OpTypeStruct %words
        %to_block = OpTypePointer StorageBuffer %block
        %to_word = OpTypePointer StorageBuffer %uint
        %in = OpVariable %to_block StorageBuffer
        %out = OpVariable %to_block StorageBuffer
        {declarations}
        %main = OpFunction %void None %function
        %entry = OpLabel
        {body}
        OpFunctionEnd""")


def read_word(name, index):
    return f"%{name}_at = OpAccessChain %to_word %in %u0 %u{index}\n%{name} = OpLoad %uint %{name}_at\n"


def write_word(index, name):
    return (
        f"%to{index}_{name} = OpAccessChain %to_word %out %u0 %u{index}\nOpStore %to{index}_{name} %{name}\n"
    )


def through_the_ir(spirv, device, overrides=None, checks=True):
    """Kernels by the name of the way in which they run. The module must also survive being printed."""
    module = shaderir.from_spirv(spirv)
    text = str(module)
    assert str(shaderir.ir.parse(text)) == text
    interpreter = shaderir.Interpreter(checks, subgroup_size=device.info.subgroup_size)
    return {
        "interpreter": interpreter.kernel(module, overrides=overrides),
        "device": device.kernel(module, overrides=overrides),
        "optimized": device.kernel(module, overrides=overrides, passes=["optimize"]),
    }


def every_way(spirv, device, overrides=None, checks=True):
    """The driver's own reading of the bytes comes first."""
    flags = ["--scalar-block-layout"]
    optimized = shaderir.from_spirv(tools.optimize(spirv, "vulkan1.3", flags))
    return {
        "as it is": device.kernel(spirv, overrides=overrides),
        **through_the_ir(spirv, device, overrides, checks),
        "after spirv-opt": device.kernel(optimized, overrides=overrides),
    }


def results(kernels, output, workgroups=1, /, **arguments):
    """What each kernel leaves in a copy of the argument that is named `output`."""
    found = {}
    for way, kernel in kernels.items():
        given = {name: v.copy() if isinstance(v, np.ndarray) else v for name, v in arguments.items()}
        kernel.dispatch(workgroups, **given)
        found[way] = given[output]
    return found


def assert_all(found, expected=None, tolerance=0.0):
    """Without `expected`, the first result is the standard."""
    expected = next(iter(found.values())) if expected is None else np.asarray(expected)
    for way, result in found.items():
        if tolerance:
            np.testing.assert_allclose(result, expected, tolerance, tolerance, err_msg=way)
        else:
            np.testing.assert_array_equal(result, expected, err_msg=way)
