import pytest

import shaderir

# What a device must have to keep a kind of scalar in buffers and compute with it.
FEATURES = {
    "f16": ("shaderFloat16", "storageBuffer16BitAccess"),
    "f64": ("shaderFloat64",),
    **dict.fromkeys(("i8", "u8"), ("shaderInt8", "storageBuffer8BitAccess")),
    **dict.fromkeys(("i16", "u16"), ("shaderInt16", "storageBuffer16BitAccess")),
    **dict.fromkeys(("i64", "u64"), ("shaderInt64",)),
}


@pytest.fixture(params=["device", "interpreter"])
def runner(request):
    """Whatever runs kernels."""
    return (
        request.getfixturevalue("device") if request.param == "device" else shaderir.Interpreter(checks=False)
    )


@pytest.fixture
def needs(runner):
    def skip_without(*features, kinds=()):
        features += tuple(feature for kind in kinds for feature in FEATURES.get(kind, ()))
        if isinstance(runner, shaderir.Device) and not runner.info.features.issuperset(features):
            pytest.skip(f"the device lacks one of {features}")

    return skip_without
