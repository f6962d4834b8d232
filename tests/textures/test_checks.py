"""The interpreter's checks, and the pass checker, on shaders with textures."""

import numpy as np
import pytest

import shaderir
from shaderir import ir
from shaderir.interpreter import CheckError, PassChecker, ResultChanged
from tests.textures.test_running import BLUR, OUT, shader

LAYERS = "t: texture_2d_array<f32>"
COUNTS = "t: texture_storage_2d<r32uint, read_write>"


def run(source, workgroups=1, interpreter=None, **arguments):
    interpreter = interpreter or shaderir.Interpreter()
    interpreter.kernel(source).dispatch(workgroups, **arguments)


def fault_of(*arguments, **named):
    with pytest.raises(CheckError) as caught:
        run(*arguments, **named)
    return caught.value


def layered():
    return shaderir.Interpreter().texture([np.ones((3, 4 >> n, 6 >> n, 1), np.float32) for n in range(2)])


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("textureLoad(t, vec2(5 + id.x, 3), 0, 0)", "texel (6, 3) is out of range for 't': it has size 6×4"),
        ("textureLoad(t, vec2(0, -i32(id.x)), 0, 0)", "texel (0, -1) is out of range for 't'"),
        ("textureLoad(t, vec2(3, 0), 0, id.x)", "texel (3, 0) is out of range for 't': level 1 has size 3×2"),
        ("textureLoad(t, vec2(0), 2 + id.x, 0)", "layer 3 is out of range for 't': it has 3 layers"),
        ("textureLoad(t, vec2(0), 0, 1 + id.x)", "level 2 is out of range for 't': it has 2 levels"),
        ("vec2f(textureDimensions(t, 1 + id.x)).xyxy", "level 2 is out of range for 't'"),
    ],
)
def test_a_read_out_of_range(value, message):
    source = shader(LAYERS, OUT, body=f"out[id.x] = {value};", size=2)
    fault = fault_of(source, t=layered(), out=np.zeros((2, 4), np.float32))
    assert (fault.kind, fault.variable, fault.line) == ("bounds", "t", 4)
    assert fault.invocations[0].global_id == (1, 0, 0)
    assert message in str(fault)


def test_a_read_out_of_range_whose_value_is_dropped_is_no_fault():
    body = "out[id.x] = select(vec4f(7), textureLoad(t, vec2(id.x, 0), 0, 0), id.x < 6);"
    out = np.zeros((8, 4), np.float32)
    run(shader(LAYERS, OUT, body=body, size=8), t=layered(), out=out)
    assert out[:, 0].tolist() == [1] * 6 + [7] * 2


def test_a_store_out_of_range_is_skipped_and_reported_only_on_request():
    counts, source = np.zeros((2, 3), np.uint32), shader(COUNTS, body="textureStore(t, id.xy, vec4u(1));")
    fault = fault_of(source, 4, shaderir.Interpreter({"skipped": True}), t=counts)
    assert fault.kind == "skipped" and "texel (3, 0) is out of range for 't': it has size 3×2" in str(fault)
    assert not counts.any()
    run(source, 4, t=counts)
    assert counts.tolist() == [[1, 1, 1], [0, 0, 0]]


def test_a_read_out_of_range_matters_only_where_it_is_stored():
    body = "textureStore(t, id.xy, textureLoad(image, id.xy, 0) + 1);"
    source = shader(COUNTS, "image: texture_2d<u32>", body=body, size="8, 8")
    image, out = np.arange(15, dtype=np.uint32).reshape(3, 5), np.zeros((3, 5), np.uint32)
    run(source, t=out, image=image)
    assert (out == image + 1).all()
    fault = fault_of(source, t=np.zeros((3, 6), np.uint32), image=image)
    assert (fault.kind, fault.variable, fault.invocations[0].global_id) == ("bounds", "image", (5, 0, 0))


def test_sampling_is_never_out_of_range_and_any_coordinate_will_do():
    body = """
        let at = vec2(1 / f32(id.x), 0 / f32(id.x));
        let far = textureSampleLevel(t, s, at * 1e30, 99, 99) + textureGather(0, t, s, at, -1);
        if id.x > 0 { out[id.x] = far; }"""
    out, sampler = np.zeros((2, 4), np.float32), shaderir.Interpreter().sampler(min_filter="linear")
    run(shader(LAYERS, "s: sampler", OUT, body=body, size=2), t=layered(), s=sampler, out=out)
    assert out.tolist() == [[0, 0, 0, 0], [2, 1, 1, 2]]


SWAP = "let other = textureLoad(t, vec2(1 - id.x, 1)); {barrier} textureStore(t, vec2(id.x, 1), other);"


@pytest.mark.parametrize("barrier", ["", "storageBarrier();", "workgroupBarrier();"])
def test_a_race_within_a_workgroup(barrier):
    fault = fault_of(shader(COUNTS, body=SWAP.format(barrier=barrier), size=2), t=np.zeros((2, 2), np.uint32))
    assert (fault.kind, fault.variable, len(fault.invocations)) == ("race", "t", 2)
    assert ", 1) of 't'" in str(fault)
    assert "with no textureBarrier() between the two" in str(fault)


def test_a_texture_barrier_orders_texels():
    counts = np.uint32([[0, 0], [3, 4]])
    source = shader(COUNTS, body=SWAP.format(barrier="textureBarrier();"), size=2)
    run(source, 1, shaderir.Interpreter(schedules=2), t=counts)
    assert counts.tolist() == [[0, 0], [4, 3]]


WRITE_ONE = shader(
    "t: texture_storage_2d_array<rgba8uint, write>", body="textureStore(t, vec2(2, 1), 1, id.xxxx);"
)


def test_a_race_between_workgroups():
    fault = fault_of(WRITE_ONE, 2, t=np.zeros((2, 2, 3, 4), np.uint8))
    assert "data race between workgroups on texel (2, 1) of layer 1 of 't'" in str(fault)


def test_a_texel_that_depends_on_the_schedule():
    interpreter = shaderir.Interpreter({"race": False}, schedules=2)
    fault = fault_of(WRITE_ONE, 2, interpreter, t=np.zeros((2, 2, 3, 4), np.uint8))
    assert (fault.kind, fault.line) == ("schedule", 3)
    assert "'t[1][1][2][0]' is 1 in lockstep, but 0" in str(fault)


def test_a_loop_that_counts_in_a_texel_is_not_taken_for_endless():
    body = "while textureLoad(t, vec2(0)).x < 300 { textureStore(t, vec2(0), textureLoad(t, vec2(0)) + 1); }"
    counts = np.zeros((1, 1), np.uint32)
    run(shader(COUNTS, body=body), t=counts)
    assert counts.item() == 300


MANY_KINDS = shader(
    "line: texture_1d<u32>",
    "volume: texture_3d<f32>",
    "cubes: texture_depth_cube_array",
    "many: texture_multisampled_2d<i32>",
    "s: sampler",
    "nearer: sampler_comparison",
    "out: texture_storage_2d_array<rg11b10ufloat, read_write>",
    body="""
    let at = vec3f(id) / 7 - 0.3;
    let loaded = vec4f(textureLoad(line, id.x, 0)) + vec4f(textureLoad(many, id.xy, 3));
    let sampled = textureSampleLevel(volume, s, at, 0.5) * textureGatherCompare(cubes, nearer, at, id.x, 0.5);
    textureStore(out, id.xy, id.z, textureLoad(out, id.xy, id.z) + loaded * sampled);""",
    size="8, 8",
)


@pytest.mark.parametrize("source", [BLUR, MANY_KINDS], ids=["blur", "many kinds"])
def test_our_passes_keep_the_result(source):
    module = shaderir.parse(source)
    checker = PassChecker(module)
    shaderir.transforms.run(
        module, ["bounds-checks", "inline-functions", "image-instructions"], after_each=checker
    )
    assert "the results are the same" in checker.summary()
    assert "writes and prints nothing" not in checker.summary()


def scaled_by(factor):
    module = shaderir.parse(BLUR)
    checker = PassChecker(module)
    [division] = [
        inst
        for inst in module.walk()
        if isinstance(inst, ir.Binary) and inst.rhs == ir.Constant.of(ir.types.F32, 9)
    ]
    division.set_operand(1, ir.Constant.of(ir.types.F32, 9 * factor))
    checker("scale", module)
    return checker


def test_a_pass_that_changes_a_texel_is_found():
    with pytest.raises(ResultChanged, match=r"[rgba] of texel \(\d+, \d+\) of 'out' was"):
        scaled_by(1.05)


def test_a_channel_may_round_to_its_neighbour():
    assert scaled_by(1.001).rounding == ["scale"]


def test_a_views_dimension_is_refused_with_the_one_to_use():
    with pytest.raises(shaderir.ArgumentError, match=r"'cube' is a view.* make the texture '2d'"):
        shaderir.Interpreter().texture(np.zeros((6, 2, 2, 4), np.uint8), dimension="cube")
