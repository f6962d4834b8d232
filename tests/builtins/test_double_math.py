"""The f64 functions that GLSL.std.450 lacks, against NumPy's, to the accuracy that the docs state."""

import numpy as np
import pytest

from shaderir.ir.intrinsics import NOT_FOR_F64

COUNT = 4096
RANDOM = np.random.default_rng(0)


def between(low, high):
    return RANDOM.uniform(low, high, COUNT)


def magnitudes(low, high, signed=True):
    """Spread evenly over the powers of ten."""
    return 10 ** between(low, high) * RANDOM.choice([-1, 1] if signed else [1], COUNT)


def mixed(*samples):
    return np.choose(np.arange(COUNT) % len(samples), samples)


ANGLES = mixed(between(-7, 7), magnitudes(-20, 8), np.round(between(-50, 50)) * np.pi / 2)
UNIT = mixed(between(-1, 1), magnitudes(-20, 0), 1 - magnitudes(-15, 0, False))
POSITIVE = mixed(between(0, 4), magnitudes(-300, 300, False), 1 + magnitudes(-15, -1))
ANY = mixed(between(-3, 3), magnitudes(-300, 300))
EXPONENTS = mixed(between(-3, 3), between(-708, 709.7), magnitudes(-20, 0))
# The reference, and the arguments.
FUNCTIONS = {
    "exp": (np.exp, EXPONENTS),
    "exp2": (np.exp2, EXPONENTS * 1.44),
    "log": (np.log, POSITIVE),
    "log2": (np.log2, POSITIVE),
    "pow": (np.power, magnitudes(-3, 3, False), between(-20, 20)),
    "sin": (np.sin, ANGLES),
    "cos": (np.cos, ANGLES),
    "tan": (np.tan, ANGLES),
    "asin": (np.arcsin, UNIT),
    "acos": (np.arccos, UNIT),
    "atan": (np.arctan, ANY),
    "atan2": (
        np.arctan2,
        mixed(between(-3, 3), magnitudes(-100, 100)),
        mixed(between(-3, 3), magnitudes(-9, 9)),
    ),
    "sinh": (np.sinh, EXPONENTS),
    "cosh": (np.cosh, EXPONENTS),
    "tanh": (np.tanh, ANY),
    "asinh": (np.arcsinh, ANY),
    "acosh": (np.arccosh, 1 + POSITIVE),
    "atanh": (np.arctanh, UNIT),
    "degrees": (np.degrees, ANY),
    "radians": (np.radians, ANY),
}
EDGES = [0, 1, -1, 2, -2, 0.5, 710, -710, 1e3, -1e3, 1100, -1100, np.inf, -np.inf, np.nan]


@pytest.fixture(scope="module")
def run(device):
    if "shaderFloat64" not in device.info.features:
        pytest.skip("the device lacks shaderFloat64")
    calls = [f"{name}({'x, y' if len(row) == 3 else 'x'})" for name, row in FUNCTIONS.items()]
    kernel = device.kernel(f"""
        @group(0) @binding(0) var<uniform> which: u32;
        @group(0) @binding(1) var<storage, read_write> pairs: array<vec2<f64>>;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {{
            let x = pairs[id.x].x;
            let y = pairs[id.x].y;
            switch which {{
                {" ".join(f"case {i} {{ pairs[id.x].x = {call}; }}" for i, call in enumerate(calls))}
                default {{}}
            }}
        }}""")

    def run(name, *arguments):
        pairs = np.stack([arguments[0], arguments[-1]], axis=1)
        kernel.dispatch(len(pairs), which=list(FUNCTIONS).index(name), pairs=pairs)
        return pairs[:, 0]

    return run


def test_every_polyfill_is_here():
    assert set(FUNCTIONS) == NOT_FOR_F64


@pytest.mark.parametrize("name", FUNCTIONS)
def test_results_are_within_a_few_units_in_the_last_place(run, name):
    reference, *arguments = FUNCTIONS[name]
    expected = reference(*arguments)
    allowed = 8 + (4 * np.abs(np.log2(expected)) if name == "pow" else 0)
    errors = np.abs(run(name, *arguments) - expected) / np.spacing(np.abs(expected))
    worst = np.argmax(errors - allowed)
    assert (errors <= allowed).all(), f"{errors[worst]} at {[x[worst] for x in arguments]}"


@pytest.mark.parametrize("name", [name for name, row in FUNCTIONS.items() if len(row) == 2])
def test_overflow_and_arguments_outside_the_domain(run, name):
    arguments = np.array(EDGES)
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name][0](arguments)
    np.testing.assert_allclose(run(name, arguments), expected, rtol=1e-14, atol=1e-307)


def test_whole_powers_of_two_are_exact(run):
    exponents = np.arange(-1022.0, 1024)
    assert (run("exp2", exponents) == 2**exponents).all()
    assert (run("log2", 2**exponents) == exponents).all()
    assert (run("pow", np.full_like(exponents, 2), exponents) == 2**exponents).all()
