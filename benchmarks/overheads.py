"""Times what one waits for besides the kernels, each beside its baseline.

python benchmarks/overheads.py [dispatch] [compile] [process] [cold] [maps]
"""

import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from bare_vulkan import bare_submission
from timing import duration, interleaved, print_header, print_row

import shaderir
from shaderir import ops
from shaderir.core.options import CompileOptions
from shaderir.device import default_device
from shaderir.device.cache import DiskCache
from shaderir.device.recipe import Recipe
from shaderir.ops.library.matmul.tuning import matmul_with
from shaderir.ops.library.matmul.variants import GPU_VARIANTS

SMALL_SHADER = """
@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    y[id.x] = 2 * x[id.x];
}
"""

FIRST_MATMUL = """
import time
import numpy as np
{opening}
a, b = np.random.default_rng(0).standard_normal((2, 1024, 1024), np.float32)
start = time.perf_counter()
{function}(a, b)
print(time.perf_counter() - start)
"""
# Each has opened its device when the clock starts.
OURS = FIRST_MATMUL.format(
    opening="import shaderir.device; from shaderir import ops; shaderir.device.default_device()",
    function="ops.matmul",
)
NCNN = FIRST_MATMUL.format(
    opening="import ncnn, peers; ncnn.get_gpu_device(0)", function="peers.ncnn_matmul()"
)


def report(name, ours, baseline_name, baseline, most):
    ratio = ours / baseline
    target = f"{most}×{' MISSED' * (ratio > most)}" if most else ""
    print_row(name, duration(ours), f"{baseline_name}, {duration(baseline)}", f"{ratio:.2f}×", target)


def dispatch():
    device = default_device()
    kernel, x, y = device.kernel(SMALL_SHADER), device.zeros(64), device.zeros(64)

    def ours():
        kernel.dispatch(1, x=x, y=y)
        device.wait()

    scaled = device.kernel("var<immediate> factor: f32;" + SMALL_SHADER.replace("2 *", "factor *"))
    factors = itertools.count()

    def new_immediate():
        scaled.dispatch(1, factor=next(factors), x=x, y=y)
        device.wait()

    times = interleaved({"ours": ours, "new": new_immediate, "bare": bare_submission(device.info.index)}, 3)
    baseline = "vkQueueSubmit and wait", times["bare"]
    report("Dispatch and wait", times["ours"], *baseline, 2)
    report("The same with a new immediate value", times["new"], *baseline, 1.6)


def compile():
    import wgpudawn

    square = np.zeros((128, 128), np.float32)
    source = ops.explain(matmul_with, GPU_VARIANTS["narrow"][0], square, square).wgsl
    source = source.replace(
        "var<immediate>", "@group(0) @binding(15) var<storage>"
    )  # Dawn has them switched off.
    dawn = wgpudawn.gpu.request_adapter_sync().request_device_sync()
    device, serials = default_device(), iter(range(10**9))
    with tempfile.TemporaryDirectory() as folder:
        cache, recipe = DiskCache(Path(folder)), Recipe(source, CompileOptions())
        recipe.compile(cache)
        spirv = shaderir.compile(source).spirv
        work = {
            "parse": lambda: shaderir.parse(source),
            "read": lambda: shaderir.from_spirv(spirv),
            "dawn": lambda: dawn.create_shader_module(
                code=f"{source}// {next(serials)}"
            ),  # It caches by text.
            "ours": lambda: shaderir.compile(source),
            "disk": lambda: recipe.find(cache),
            "memory": lambda: device.kernel(source),
        }
        times = interleaved(work, 3)
    baseline = "Dawn's create_shader_module", times["dawn"]
    report(f"{len(source.splitlines())} lines of WGSL to SPIR-V", times["ours"], *baseline, 30)
    report("The same from the disk cache", times["disk"], *baseline, 1)
    report("The same from the memory cache", times["memory"], *baseline, 1)
    report("Its SPIR-V to IR", times["read"], "its WGSL to IR", times["parse"], 1)


def process():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.wgsl").write_text(SMALL_SHADER)
        commands = {
            "ours": [Path(sys.executable).with_name("shaderir"), "compile", "k.wgsl", "-o", "k.spv"],
            "imports": [sys.executable, "-c", "import numpy, lark"],
        }
        work = {
            name: lambda line=line: subprocess.run(line, cwd=folder, check=True)
            for name, line in commands.items()
        }
        times = interleaved(work, 4)
    report("`shaderir compile` as a process", times["ours"], "`import numpy, lark`", times["imports"], 2.5)


def first_matmul(script, **caches):
    options = {"env": os.environ | caches, "cwd": Path(__file__).parent, "capture_output": True}
    return float(subprocess.run([sys.executable, "-c", script], **options, check=True).stdout)


def cold():
    """Each figure is from a new process. The driver's cache is Mesa's; other drivers keep theirs."""
    runs = {"both caches cold": [], "only our cache cold": [], "both caches warm": []}
    peer = []
    for _ in range(9):
        with tempfile.TemporaryDirectory() as folder:
            for case, ours in zip(runs, "abb", strict=True):
                runs[case].append(
                    first_matmul(OURS, SHADERIR_CACHE_DIR=f"{folder}/{ours}", MESA_SHADER_CACHE_DIR=folder)
                )
            peer.append(first_matmul(NCNN, MESA_SHADER_CACHE_DIR=f"{folder}/ncnn"))
    for case, figures in runs.items():
        report(f"First 1024³ matmul, {case}", median(figures), "ncnn's load and first run", median(peer), 1)


def maps():
    """On device arrays that are larger than the caches. The copy is the driver's, of one of them."""
    device = default_device()
    x, y, out = (device.array(np.ones((4096, 4096), np.float32)) for _ in range(3))
    work = {
        "add": lambda: (ops.add(x, y, out=out), device.wait()),
        "transpose": lambda: (ops.transpose(x, out=out), device.wait()),
        "copy": lambda: (out.write(x), device.wait()),
    }
    times = interleaved(work, 2)
    report("Add, 4096×4096", times["add"], "a copy", times["copy"], 1.5)
    report("Transpose, 4096×4096", times["transpose"], "a copy", times["copy"], 4)


def main():
    parts = {part.__name__: part for part in (dispatch, compile, process, cold, maps)}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    print_header("Overhead", "shaderir", "Baseline", "Ratio", "At most")
    with tempfile.TemporaryDirectory() as bytecode:  # New processes find .pyc files, as in an install.
        os.environ.update(PYTHONPYCACHEPREFIX=bytecode, PYTHONDONTWRITEBYTECODE="")
        for name in sys.argv[1:] or parts:
            parts[name]()
    print(f"\n{default_device().info.summary}")


if __name__ == "__main__":
    main()
