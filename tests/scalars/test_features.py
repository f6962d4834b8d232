"""A shader asks a device for the features that its scalars need, and no more."""

from dataclasses import replace

import pytest

import shaderir
from shaderir.device import UnsupportedError
from shaderir.vk_runtime.requirements import check_requirements

BYTES, SHORTS = "storageBuffer8BitAccess", "storageBuffer16BitAccess"
# What `a` and `b` hold, the body, and the features.
CASES = [
    ("i8", "f32", "b[0] = f32(a[0]) * 0.5;", {BYTES}),
    ("vec4<u8>", "vec4<i32>", "b[0] = vec4i(a[0]) - 128; b[1].x = i32(a[1].y);", {BYTES}),
    ("f32", "u8", "b[0] = u8(a[0]);", {BYTES}),
    ("i8", "i16", "b[0] = i16(a[0]);", {BYTES, SHORTS}),
    ("f16", "f16", "b[0] = f16(f32(a[0]) * 2); b[1] = a[1];", {SHORTS}),
    ("f16", "f16", "b[0] = a[0] * a[1];", {SHORTS, "shaderFloat16"}),
    ("f16", "u16", "b[0] = u16(u32(f32(a[0]))) + 1;", {SHORTS, "shaderInt16"}),
    ("u8", "u8", "b[0] = a[0]; b[1] = 0;", {BYTES, "shaderInt8"}),
    ("u8", "i8", "b[0] = i8(a[0]);", {BYTES, "shaderInt8"}),
    ("array<u8, 2>", "array<u8, 2>", "b[0] = array(a[0][1], a[0][0]);", {BYTES, "shaderInt8"}),
    ("u32", "u32", "b[0] = u32(u8(a[0]));", {"shaderInt8"}),
    ("i64", "f64", "b[0] = f64(a[0]);", {"shaderInt64", "shaderFloat64"}),
    ("u64", "atomic<u64>", "atomicMax(&b[0], a[0]);", {"shaderInt64", "shaderBufferInt64Atomics"}),
    ("f32", "atomic<f32>", "atomicSub(&b[0], a[0]);", {"shaderBufferFloat32AtomicAdd"}),
    ("f32", "atomic<f32>", "atomicStore(&b[0], a[0]);", {"shaderBufferFloat32Atomics"}),
    (
        "i64",
        "i64",
        "b[0] = subgroupAdd(a[0]);",
        {"shaderInt64", "subgroupBasic", "subgroupArithmetic", "shaderSubgroupExtendedTypes"},
    ),
]


def source_of(a, b, body):
    return f"""
        enable f16, subgroups, shaderir_narrow_integers;
        @group(0) @binding(0) var<storage> a: array<{a}>;
        @group(0) @binding(1) var<storage, read_write> b: array<{b}>;
        @compute @workgroup_size(1) fn main() {{ {body} }}"""


@pytest.mark.parametrize(("a", "b", "body", "features"), CASES)
def test_features(a, b, body, features):
    """spirv-val, which sees every module that a test compiles, would refuse a missing capability."""
    assert shaderir.compile(source_of(a, b, body)).features == features


@pytest.mark.parametrize(
    ("space", "feature"),
    [
        ("@group(0) @binding(2) var<uniform>", "uniformAndStorageBuffer8BitAccess"),
        ("var<immediate>", "storagePushConstant8"),
        ("var<private>", "shaderInt8"),
    ],
)
def test_each_address_space_has_its_own_feature(space, feature):
    source = source_of("u32", "u32", "b[0] = u32(c);") + f"{space} c: u8;"
    assert shaderir.compile(source).features == {feature}


def test_a_device_that_lacks_a_feature_refuses_by_name(device):
    for a, b, body, features in CASES:
        shader = shaderir.compile(source_of(a, b, body))
        for feature in features:
            lacking = replace(device.info, features=frozenset(features - {feature}))
            with pytest.raises(UnsupportedError, match=f"the feature {feature}, which the device lacks"):
                check_requirements(shader, shader.bindings, lacking, None)
