import pytest

import shaderir


@pytest.fixture(params=["device", "interpreter"])
def runner(request):
    """Whatever runs kernels."""
    return (
        request.getfixturevalue("device") if request.param == "device" else shaderir.Interpreter(checks=False)
    )


@pytest.fixture
def needs(runner):
    def skip_without(*features):
        if isinstance(runner, shaderir.Device) and not runner.info.features.issuperset(features):
            pytest.skip(f"the device lacks one of {features}")

    return skip_without
