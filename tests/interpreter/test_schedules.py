"""Results that depend on the order in which subgroups and workgroups run."""

import threading

import numpy as np
import pytest

import shaderir
from shaderir.interpreter import CheckError
from tests.interpreter.kernels import TILED_MATMUL, run, shader

FLAGS = "var<workgroup> s: array<atomic<u32>, 16>;"
ATOMICS = "array<atomic<u32>>"


def fault(source, workgroups=1, count=16, **options):
    with pytest.raises(CheckError) as caught:
        run(source, workgroups, count, **{"schedules": 4, **options})
    return caught.value


def test_a_missing_barrier_between_atomics():
    body = "atomicStore(&s[i], 1); BARRIER\nout[i] = atomicLoad(&s[15 - i]);"
    sound, faulty = (
        shader(body.replace("BARRIER", one), FLAGS, size=16) for one in ("workgroupBarrier();", "")
    )
    assert run(sound, count=16, schedules=4) == run(faulty, count=16) == [1] * 16
    error = fault(faulty)
    assert (error.kind, error.variable, error.line) == ("schedule", "out", 3)
    assert "'out[0]' is 1 in lockstep, but 0 when" in str(error)
    assert error.invocations[0].local_id == (0, 0, 0)


def test_a_missing_barrier_at_the_end_of_a_loop():
    body = """for (var k = 0u; k < 2; k++) {
        atomicStore(&s[i], k); workgroupBarrier(); out[i] += atomicLoad(&s[15 - i]); }"""
    assert fault(shader(body, FLAGS, size=16)).kind == "schedule"


def test_an_order_that_only_the_reversed_schedule_breaks():
    source = shader("if i == 0 { atomicStore(&s[0], 1); } out[i] = atomicLoad(&s[0]);", FLAGS, size=16)
    assert run(source, count=16, schedules=1) == [1] * 16
    assert "in reverse" in str(fault(source, schedules=2))


def test_an_order_that_only_a_shuffled_schedule_breaks():
    """Each workgroup counts its distance from the one before it, which is the same forwards and backwards."""
    body = """let last = atomicExchange(&out[0], group.x + 1);
        if last != 0 && abs(i32(last) - i32(group.x + 1)) > 1 { atomicStore(&out[1], 1); }
        if atomicAdd(&out[2], 1) == 7 { atomicStore(&out[0], 0); }"""
    source = shader(body, size=1, out=ATOMICS)
    assert run(source, 8, schedules=2) == [0, 0, 8, 0]
    assert "shuffled with seed 2" in str(fault(source, 8))


def test_workgroups_that_expect_each_others_work():
    body = "atomicStore(&out[group.x], 1); atomicStore(&out[8 + group.x], atomicLoad(&out[7 - group.x]));"
    assert fault(shader(body, size=1, out=ATOMICS), 8).kind == "schedule"


def test_workgroups_that_retry_a_compare_exchange_are_reordered_too():
    body = """loop {
        let old = atomicLoad(&out[0]);
        if atomicCompareExchangeWeak(&out[0], old, UPDATE).exchanged { break; } }"""
    commuting = shader(body.replace("UPDATE", "max(old, group.x)"), size=1, out=ATOMICS)
    assert run(commuting, 4, schedules=3) == [3, 0, 0, 0]
    ordered = shader(body.replace("UPDATE", "old * 3 + group.x"), size=1, out=ATOMICS)
    assert "in reverse" in str(fault(ordered, 4))


def test_with_the_race_check_off_plain_memory_shows_it_too():
    source = shader("t[i] = 1; out[i] = t[15 - i];", "var<workgroup> t: array<u32, 16>;", size=16)
    assert fault(source, checks=False).kind == "schedule"


@pytest.mark.parametrize(
    "body",
    [
        "atomicAdd(&out[i % 4], group.x);",
        "atomicMax(&out[0], subgroupAdd(i) + subgroupShuffleXor(i, 1) + group.x);",
        "if i == 15 { atomicStore(&s[0], 7); } while atomicLoad(&s[0]) == 0 {} atomicStore(&out[i], 7);",
        """if i == 0 { if group.x > 0 { while atomicLoad(&out[group.x - 1]) == 0 {} }
           atomicStore(&out[group.x], 1); }""",
    ],
    ids=["histogram", "subgroups", "waiting for a subgroup", "waiting for an earlier workgroup"],
)
def test_results_that_no_order_changes(body):
    source = shader(body, FLAGS, size=16, out=ATOMICS, enable="subgroups")
    assert run(source, 4, 16, schedules=4) == run(source, 4, 16)


def test_a_tiled_matmul_gives_one_result():
    a, b = np.random.default_rng(0).standard_normal((2, 16, 16), np.float32)
    c = np.zeros_like(a)
    shaderir.Interpreter(schedules=3).kernel(TILED_MATMUL, overrides={"N": 16}).dispatch(
        (2, 2), a=a, b=b, c=c
    )
    np.testing.assert_allclose(c, a @ b, atol=1e-4)


ADD_BY_EXCHANGE = """loop {
    let old = atomicLoad(&out[0]);
    if atomicCompareExchangeWeak(&out[0], old, bitcast<u32>(bitcast<f32>(old) + x)).exchanged { break; }
}"""
FLOAT_HELPERS = """fn add(bits: u32, x: f32) -> u32 { return bitcast<u32>(bitcast<f32>(bits) + x); }
fn swap(old: u32, bits: u32) -> bool { return atomicCompareExchangeWeak(&out[0], old, bits).exchanged; }"""
FLOAT_ADDS = {
    "atomicAdd": "atomicAdd(&out[0], x);",
    "compare and exchange": ADD_BY_EXCHANGE,
    "through a variable and calls": """loop {
        let old = atomicLoad(&out[0]); var sum = add(old, x); if swap(old, sum) { break; } }""",
    "exchange": """var rest = x; while rest != 0 {
        rest = bitcast<f32>(atomicExchange(&out[0], add(atomicExchange(&out[0], 0), rest))); }""",
}


@pytest.mark.parametrize("way", FLOAT_ADDS)
def test_the_rounding_of_float_atomics_is_no_fault(way):
    helpers, out, dtype = FLOAT_HELPERS, ATOMICS, np.uint32
    if way == "atomicAdd":
        helpers, out, dtype = "", "array<atomic<f32>>", np.float32
    body = "let x = sin(f32(i + 16 * group.x)) * 100;" + FLOAT_ADDS[way]
    source = shader(body, helpers, size=16, out=out)
    backwards = shader(body.replace("(i +", "(15 - i +"), helpers, size=16, out=out)
    assert run(source, 3, dtype=dtype, schedules=4) != run(backwards, 3, dtype=dtype)


def test_float_atomics_do_not_hide_a_ticket():
    body = f"let x = 0.1 * f32(i); {ADD_BY_EXCHANGE} atomicStore(&out[1 + atomicAdd(&s[0], 1)], i);"
    assert fault(shader(body, FLAGS, size=16, out=ATOMICS), count=17).kind == "schedule"


def test_an_assertion_that_fails_only_in_a_schedule_says_so():
    body = "atomicStore(&s[i], 1); assert(atomicLoad(&s[15 - i]) == 1);"
    error = fault(shader(body, FLAGS, size=16, enable="shaderir_print"))
    assert error.kind == "assert" and "one at a time, in order, but not in lockstep" in str(error)


def test_a_failed_schedule_leaves_no_thread_waiting():
    """The loop ends only in lockstep, where the second subgroup has not yet cleared the flag."""
    before = set(threading.enumerate())
    body = "atomicStore(&s[i / 8], 1); if i < 8 { while atomicLoad(&s[1]) == 0 {} } atomicStore(&s[1], 0);"
    assert fault(shader(body, FLAGS, size=16), max_steps=1000).kind == "steps"
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()
