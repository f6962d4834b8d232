"""Every test runs with all checks on: the IR verifier, spirv-val and the Vulkan validation layer."""

import logging
import logging.handlers
import os
import shutil
import sys
import tempfile

import pytest

import shaderir.transforms.runner
from shaderir import spirv_emit
from shaderir.core.errors import ArgumentError, ToolError
from shaderir.device import UnsupportedError, default_device
from shaderir.spirv_emit.tools import layout_flags, validate


def pytest_addoption(parser):
    parser.addoption(
        "--skip-unsupported",
        action="store_true",
        default=not os.environ.get("CI"),
        help="skip tests that need what the device or SPIRV-Tools lack (the default, except in CI)",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "device: uses the `device` fixture")
    folder = tempfile.TemporaryDirectory(prefix="shaderir-tests-")
    config.add_cleanup(folder.cleanup)
    os.environ["SHADERIR_CACHE_DIR"] = os.environ["SHADERIR_DATA_DIR"] = folder.name
    os.environ["SHADERIR_VALIDATION"] = "1"
    shaderir.transforms.runner.verify_always = True


def pytest_itemcollected(item):
    if "device" in getattr(item, "fixturenames", ()):
        item.add_marker("device")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except (ArgumentError, UnsupportedError) as error:
        if item.config.getoption("--skip-unsupported") and is_for_lack_of_a_feature(error):
            pytest.skip(str(error))
        raise


def is_for_lack_of_a_feature(error):
    """The driver is asked about int64, as some tests make `device.info` lack it and expect results."""
    if "does not fit in 32 bits, which is all" in str(error):
        return "shaderInt64" not in default_device()._context.info.features
    return isinstance(error, UnsupportedError)


@pytest.fixture(scope="session")
def _emitted():
    """The modules emitted and not yet validated. One that is emitted again is not listed again."""
    emit, seen, pending = spirv_emit.emit_shader, set(), []

    def emit_and_note(*arguments, **options):
        shader = emit(*arguments, **options)
        if (key := hash(shader.spirv)) not in seen:
            seen.add(key)
            pending.append(shader)
        return shader

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spirv_emit, "emit_shader", emit_and_note)
        yield pending


@pytest.fixture(autouse=True)
def _spirv_is_valid(_emitted, pytestconfig):
    yield
    shaders, _emitted[:] = list(_emitted), []
    for shader in shaders:
        try:
            validate(shader.spirv, shader.target, layout_flags(shader.features))
        except ToolError as error:
            too_old = shader.subgroup_matrices and "Invalid capability operand" in str(error)
            if too_old and pytestconfig.getoption("--skip-unsupported"):
                pytest.skip("this spirv-val is older than cooperative matrices")
            raise


@pytest.fixture(scope="session")
def validation_log():
    handler = logging.handlers.BufferingHandler(sys.maxsize)
    logging.getLogger("shaderir.validation").addHandler(handler)
    return handler


@pytest.fixture(autouse=True)
def _validation_layer_is_silent(validation_log):
    yield
    fail_on_messages(validation_log)


def fail_on_messages(log):
    messages = [record.getMessage() for record in log.buffer]
    log.flush()
    if messages:
        pytest.fail("The validation layer reported:\n" + "\n\n".join(messages[:5]), pytrace=False)


@pytest.fixture(scope="session")
def device(validation_log):
    """The process's default device. With no driver, a test that needs it fails."""
    with default_device() as opened:
        yield opened
    fail_on_messages(validation_log)


@pytest.fixture(scope="session")
def driver_for_dawn(device, pytestconfig):
    if "Mesa 22." in device.info.driver_version and pytestconfig.getoption("--skip-unsupported"):
        pytest.skip("Dawn refuses this lavapipe")


@pytest.fixture(scope="session")
def capable_driver(device, pytestconfig):
    """For tests whose shaders use f16 and other extensions, where a refusal is no UnsupportedError."""
    if "shaderFloat16" not in device.info.features and pytestconfig.getoption("--skip-unsupported"):
        pytest.skip("the driver lacks float16")


@pytest.fixture
def spirv_cross(pytestconfig):
    if not shutil.which("spirv-cross") and pytestconfig.getoption("--skip-unsupported"):
        pytest.skip("spirv-cross is not installed")
