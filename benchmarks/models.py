"""Measures whole models beside ONNX Runtime's WebGPU backend, on one driver, against our targets.

    python benchmarks/export_models.py FOLDER
    python benchmarks/models.py FOLDER [ROW ...] [--cpu-time]

Times are from NumPy arrays to NumPy arrays. The row `agreement` is run only when it is named: it compares
each model's results with those of ONNX Runtime's CPU backend. Needs `pip install '.[bench]'`, and Linux.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from timing import clocked, duration, interleaved, print_header, print_row
from webgpu_provider import webgpu_devices

PAST = 63
NEW_TOKENS = 32  # Over which the host's work is timed. Each has a length that is new to the model.
SECONDS, OPERATOR_SECONDS = 5, 0.3
STARTS = 9


def random(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def tokens(batch, length):
    return np.random.default_rng(0).integers(1000, 30000, (batch, length))


def sentences(batch, length):
    ids = tokens(batch, length)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def step(past, length=1):
    return {"input_ids": tokens(1, length), "attention_mask": np.ones((1, past + length), np.int64)}


def step_with_cache(past):
    names = [f"past_key_values.{layer}.{part}" for layer in range(6) for part in ("key", "value")]
    return step(past) | dict.fromkeys(names, random(1, 12, past, 64))


INPUTS = {
    "minilm": lambda: sentences(1, 128),
    "minilm_quantized": lambda: sentences(1, 128),
    "distilgpt2": lambda: step_with_cache(PAST),
    "resnet18": lambda: {"x": random(1, 3, 224, 224)},
    "whisper_tiny_encoder": lambda: {"x": random(1, 80, 3000)},
    "dinov2_small": lambda: {"x": random(1, 3, 224, 224)},
}


def ours(path):
    from shaderir.graph import onnx_backend

    return onnx_backend.prepare(path)


def theirs(path, on_cpu=False):
    """ONNX Runtime chooses which nodes to leave on the CPU, as it does for its users."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    if not on_cpu:
        options.add_provider_for_devices(webgpu_devices()[:1], {})
    return onnxruntime.InferenceSession(path, options)


def report(work, found, target, is_met, *details):
    print_row(work, found + " MISSED" * (not is_met), target, *details)


def report_ratio(work, times, least):
    ratio = times["theirs"] / times["ours"]
    report(
        work, f"{ratio:.1f}×", f"{least}×", ratio >= least, duration(times["ours"]), duration(times["theirs"])
    )


def speed(work, name, inputs, least, folder, clock):
    path = folder / f"{name}.onnx"
    contestants = {"ours": partial(ours(path).run, inputs), "theirs": partial(theirs(path).run, None, inputs)}
    found, expected = (run()[0] for run in contestants.values())
    np.testing.assert_allclose(found, expected, atol=1e-3 * abs(expected).max())
    report_ratio(work, interleaved(contestants, SECONDS, clock), least)


def decoding(folder, clock):
    path, inputs = folder / "distilgpt2.onnx", step(PAST)
    decoder, session = ours(path).decoder(), theirs(path)
    decoder.run(step(0, PAST))

    def one_token():
        decoder.truncate(PAST)
        decoder.run(inputs)

    contestants = {"ours": one_token, "theirs": partial(session.run, None, step_with_cache(PAST))}
    for run in contestants.values():
        run()
    report_ratio(f"distilgpt2, one token after {PAST}", interleaved(contestants, SECONDS, clock), 10)
    # The driver works on threads of its own, so this thread's time is the host's work.
    steps = [step(decoder.length + count) for count in range(NEW_TOKENS)]
    host = np.mean([clocked(partial(decoder.run, each), time.thread_time) for each in steps])
    report("distilgpt2, host work a token", duration(host), "under 2 ms", host < 2e-3, "", "")


def output_of(command, given=b""):
    """Both runtimes warn of a CPU driver in each process, so their messages are shown only on failure."""
    process = subprocess.run(command, input=given, capture_output=True, check=False)
    if process.returncode:
        sys.exit(process.stderr.decode())
    return process.stdout.decode()


def operators(folder, clock):
    script = Path(__file__).with_name("operators.py")
    flags = ["--seconds", str(OPERATOR_SECONDS), *["--cpu-time"] * (clock is time.process_time)]
    table = output_of([sys.executable, script, *flags])
    rows = re.findall(r"^\| (.*) \| ([\d.]+)×( MISSED)? \| (.*) \| (.*) \|$", table, re.MULTILINE)
    rows.sort(key=lambda row: float(row[1]))
    for name, ratio, missed, *times in [row for row in rows if row[2]] or rows[:1]:
        report(f"Slowest of {len(rows)} operators alone: {name}", f"{ratio}×", "1×", not missed, *times)


def resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def start(runtime, path):
    """In a process of its own: imports the runtime, opens the device, loads the model and runs it once."""
    inputs, started = INPUTS[path.stem](), time.perf_counter()
    if runtime == "ours":
        import onnx  # noqa: F401

        from shaderir import ops

        ops.add(random(1), 1)
    else:
        opener = theirs(sys.stdin.buffer.read())  # It opens the device only for a session.
        opener.run(None, {"x": random(1)})
    idle, loading = resident_bytes("VmRSS"), time.perf_counter()
    ours(path).run(inputs) if runtime == "ours" else theirs(path).run(None, inputs)
    ended = time.perf_counter()
    peak = resident_bytes("VmHWM") - idle
    print(json.dumps({"seconds": ended - started, "loading": ended - loading, "peak": peak}))


def starts(name, folder, clock):
    """Memory is counted from an idle process, which has imported the runtime and made one addition."""
    import peers

    addition = peers.onnx_model([peers.helper.make_node("Add", ["x", "x"], ["y"])], {"x": random(1)})
    path, runs = folder / f"{name}.onnx", {"ours": [], "theirs": []}
    for _ in range(1 + STARTS):  # The first fills the caches.
        for runtime, results in runs.items():
            command = [sys.executable, __file__, path, "--start", runtime]
            results.append(json.loads(output_of(command, addition.SerializeToString())))

    def medians(key):
        return {runtime: median(run[key] for run in results[1:]) for runtime, results in runs.items()}

    report_ratio(f"{name}: imports, load and first run", medians("seconds"), 1)
    report_ratio(f"{name}: load and first run alone", medians("loading"), 1)
    peaks = medians("peak")
    ratio, sizes = peaks["ours"] / path.stat().st_size, [f"{n / 1e6:.0f} MB" for n in peaks.values()]
    report(f"{name}: peak memory to weights", f"{ratio:.2f}×", "under 1.5×", ratio < 1.5, *sizes)


def agreement(folder, clock):
    for name, make_inputs in INPUTS.items():
        path, inputs = folder / f"{name}.onnx", make_inputs()
        pairs = list(zip(ours(path).run(inputs), theirs(path, on_cpu=True).run(None, inputs), strict=True))
        if name.endswith("quantized"):
            ((a, b),) = pairs
            cosine = np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b))
            report(f"{name}: cosine", f"{cosine:.4f}", "0.99", cosine >= 0.99, "", "")
        else:
            error = max(abs(a - b).max() for a, b in pairs)
            report(f"{name}: largest difference", f"{error:.0e}", "under 1e-03", error < 1e-3, "", "")


ROWS = {
    "minilm-1x128": partial(speed, "all-MiniLM-L6-v2, 1×128", "minilm", sentences(1, 128), 5),
    "minilm-8x32": partial(speed, "all-MiniLM-L6-v2, 8×32", "minilm", sentences(8, 32), 5),
    "resnet18": partial(speed, "ResNet-18, one image", "resnet18", INPUTS["resnet18"](), 4),
    "distilgpt2": decoding,
    "operators": operators,
    **{f"start-{name}": partial(starts, name) for name in INPUTS},
    "agreement": agreement,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine with a CPU driver")
    parser.add_argument("--start", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.start:
        return start(arguments.start, arguments.folder)
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)!r}")
    from shaderir.device import default_device

    print_header("Work", "Result", "Target", "shaderir", "ONNX Runtime")
    for name in arguments.rows or [name for name in ROWS if name != "agreement"]:
        ROWS[name](arguments.folder, time.process_time if arguments.cpu_time else time.perf_counter)
    return print(f"\n{default_device().info.summary}")


if __name__ == "__main__":
    main()
