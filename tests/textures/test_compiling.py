"""What a shader with textures asks of a device, and how its types go through IR text and back to WGSL."""

import re

import pytest

import shaderir
from shaderir import ir
from shaderir.core.texel_formats import STORAGE_FORMATS
from shaderir.core.types import TEXTURES, TextureKind
from shaderir.spirv_emit.tools import disassemble


def compute(declaration, body="_ = textureDimensions(t);"):
    return f"@group(0) @binding(0) var t: {declaration}; @compute @workgroup_size(1) fn main() {{ {body} }}"


def test_every_type_goes_through_spirv_ir_text_and_wgsl():
    types = [str(texture) for texture in TEXTURES.values() if texture.kind is not TextureKind.STORAGE]
    types += [f"texture_storage_2d<{name}, {mode}>" for name in STORAGE_FORMATS for mode in ("read", "write")]
    source = "".join(f"@group(0) @binding({n}) var t{n}: {type_};\n" for n, type_ in enumerate(types))
    calls = "".join(f"_ = textureDimensions(t{n});" for n in range(len(types)))
    module = shaderir.parse(f"{source} @compute @workgroup_size(1) fn main() {{ {calls} }}")
    assert str(ir.parse(str(module))) == str(shaderir.parse(shaderir.to_wgsl(module))) == str(module)
    assert [str(binding.type) for binding in shaderir.compile(module).bindings] == types


@pytest.mark.parametrize(
    ("declaration", "body", "features"),
    [
        ("texture_1d<f32>", "_ = textureLoad(t, 0, 0);", set()),
        ("texture_storage_1d<rgba16float, write>", "textureStore(t, 0, vec4f());", set()),
        ("texture_cube_array<f32>", "_ = t;", {"imageCubeArray"}),
        ("texture_storage_2d<rg32float, read>", "_ = t;", {"shaderStorageImageExtendedFormats"}),
        (
            "texture_storage_2d<bgra8unorm, write>",
            "textureStore(t, vec2(0), vec4f());",
            {"shaderStorageImageWriteWithoutFormat"},
        ),
        (
            "texture_storage_2d<bgra8unorm, read>",
            "_ = textureLoad(t, vec2(0));",
            {"shaderStorageImageReadWithoutFormat"},
        ),
    ],
)
def test_features(declaration, body, features):
    assert shaderir.compile(compute(declaration, body)).features == features


@pytest.mark.parametrize(
    ("access", "body", "decorations"),
    [
        ("read", "_ = t; textureBarrier();", ["NonWritable"]),
        ("write", "_ = t;", ["NonReadable"]),
        ("read_write", "_ = t; storageBarrier();", []),
        ("read_write", "_ = t; textureBarrier();", ["Coherent"]),
    ],
)
def test_decorations(access, body, decorations):
    text = disassemble(shaderir.compile(compute(f"texture_storage_2d<r32uint, {access}>", body)).spirv)
    assert re.findall(r"NonWritable|NonReadable|Coherent", text) == decorations


def test_barriers_order_texels_under_the_vulkan_memory_model():
    body = "_ = subgroup_matrix_left<f32, 8, 8>(); textureBarrier(); textureStore(t, 0, textureLoad(t, 1));"
    source = "enable subgroup_matrix;" + compute("texture_storage_1d<r32uint, read_write>", body)
    text = disassemble(shaderir.compile(source).spirv)
    assert text.count("NonPrivateTexel") == 2
    assert "Coherent" not in text


def test_the_pairs_of_textures_and_samplers_are_followed_through_calls():
    shader = shaderir.compile("""
        @group(0) @binding(0) var a: texture_2d<f32>;
        @group(0) @binding(1) var b: texture_2d<f32>;
        @group(0) @binding(2) var first: sampler;
        @group(0) @binding(3) var second: sampler;
        fn look(t: texture_2d<f32>, s: sampler) { _ = textureGather(0, t, s, vec2f()); }
        fn look_at_b(s: sampler) { let same = s; look(b, same); }
        @compute @workgroup_size(1) fn main() { look(a, first); look_at_b(second); }
    """)
    assert shader.sampled_pairs == {("a", "first"), ("b", "second")}


@pytest.mark.parametrize(
    ("declaration", "body", "features"),
    [
        ("texture_storage_2d<rgba8unorm, write>", "_ = t;", []),
        ("texture_storage_2d<rg32uint, read>", "_ = t;", ["readonly_and_readwrite_storage_textures"]),
        ("texture_2d<f32>", "textureBarrier();", ["readonly_and_readwrite_storage_textures"]),
        ("texture_storage_2d<rgba16unorm, write>", "_ = t;", ["texture_formats_tier1"]),
        ("texture_storage_2d<rg16float, write>", "_ = t;", ["texture_formats_tier1"]),
        ("texture_2d<f32>", "let unused = t;", ["texture_and_sampler_let"]),
    ],
)
def test_wgsl_output_requires_what_it_uses(declaration, body, features):
    module = ir.parse(str(shaderir.parse(compute(declaration, body))))
    assert re.findall(r"requires (\w+);", shaderir.to_wgsl(module)) == features


FORMATLESS = """shaderir 1
%t: ptr<handle, texture_storage_1d<u32, write>> = var @group(0) @binding(0)

@compute @workgroup_size(1, 1, 1)
fn main() {
  %1: texture_storage_1d<u32, write> = load %t
  builtin textureStore(%1, 0u, vec4<u32>(7u))
  return
}
"""


def test_only_the_ir_has_storage_textures_with_no_format():
    module = ir.parse(FORMATLESS)
    assert shaderir.compile(module).features == {"shaderStorageImageWriteWithoutFormat"}
    with pytest.raises(shaderir.CompileError, match="storage texture with no format"):
        shaderir.to_wgsl(module)


def test_image_instructions_have_no_wgsl():
    module = shaderir.parse(compute("texture_2d<f32>"))
    shaderir.transforms.run(module, ["image-instructions"])
    assert str(ir.parse(str(module))) == str(module)
    with pytest.raises(shaderir.CompileError, match="__ImageQuerySizeLod"):
        shaderir.to_wgsl(module)


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("%v: ptr<private, sampler> = var", "cannot hold sampler"),
        ("%v: ptr<handle, f32> = var @group(0) @binding(0)", "holds only textures and samplers"),
        ("%v: ptr<handle, sampler> = var", "have a group and a binding"),
        (
            "%v: ptr<handle, array<sampler, 2>> = var @group(0) @binding(0)",
            "cannot hold textures or samplers",
        ),
        (
            "%v: ptr<storage, f32, write> = var @group(0) @binding(0)",
            "only a storage texture can be write-only",
        ),
        ("%v: ptr<handle, texture_2d<bool>> = var @group(0) @binding(0)", "holds f32, i32 or u32"),
        ("%v: ptr<handle, texture_storage_2d<depth32float, read>> = var", "a texel format"),
        ("fn f(%p: ptr<handle, sampler>) {\nreturn\n}", "a parameter here cannot be"),
        ("fn f(%s: sampler) -> sampler {\nreturn %s\n}", "cannot return sampler"),
        ("fn f(%s: sampler) {\n%c: sampler = let sampler()\nreturn\n}", "no constants of type sampler"),
        (
            "fn f(%s: sampler) {\n%r: sampler = if true {\nyield %s\n} else {\nyield %s\n}\nreturn\n}",
            "cannot be a result",
        ),
        (
            "fn f(%t: texture_2d<f32>, %s: sampler, %c: u32) {\n"
            "%g: vec4<f32> = builtin textureGather(%c, %t, %s, vec2<f32>())\nreturn\n}",
            "must be a constant",
        ),
    ],
)
def test_the_rules_of_the_ir(line, fault):
    with pytest.raises(shaderir.CompileError, match=fault):
        ir.parse(f"shaderir 1\n{line}\n")
