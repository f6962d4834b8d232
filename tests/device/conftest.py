import pytest

import shaderir


@pytest.fixture(scope="session")
def staged_device():
    with shaderir.Device(staging=True) as opened:
        yield opened


@pytest.fixture(params=["default", "staged"])
def either(request, device):
    """The device as it comes, and then with staging forced."""
    return device if request.param == "default" else request.getfixturevalue("staged_device")
