"""check, transform, compile, reflect and passes."""

import json
import os
import re
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import shaderir
from shaderir.testing import check_golden

BAD = "fn f() {\n    let x: u32 = 1.5;\n}\n"
WARNED = """enable subgroups; diagnostic(warning, subgroup_uniformity);
@compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {
    if i > 1 { _ = subgroupAdd(i); } }"""
PASSES = """
from shaderir.ir import Binary, Op
from shaderir.transforms import rewrite, transform

@rewrite("wrong", on=Binary)
def wrong(inst, b, *, really=True):
    '''Subtracts [bold]instead[/bold].'''
    return b.binary(Op.SUB, *inst.operands) if inst.op is Op.ADD else None

@transform("vandal")
def vandal(module):
    module.functions[0].body.last.erase()

@transform("impatient")
def impatient(module):
    raise KeyboardInterrupt
"""
READERS = ["check", "transform", "compile -o out", "reflect", "explore -o out", "run --device interpreter"]


def test_check_is_silent_on_a_good_shader(cli):
    assert cli("check k.wgsl").output == ""


def test_check_shows_the_place(cli):
    Path("é [red].wgsl").write_text(BAD)
    lines = cli("check k.wgsl", "é [red].wgsl", status=1).stderr.splitlines()
    assert lines[0].startswith("é [red].wgsl:2:18: error: ")
    assert lines[1:3] == ["    let x: u32 = 1.5;", "                 ^^^"]


def test_check_as_json(cli):
    report = json.loads(cli("check - missing.wgsl --format json", stdin=BAD, status=1).stdout)
    first, second = report["diagnostics"]
    assert (report["valid"], first["path"], first["line"], first["column"]) == (False, "<stdin>", 2, 18)
    assert second["path"] == "missing.wgsl"


def test_warnings(cli):
    assert "warning: " in cli("check -", stdin=WARNED).stderr
    assert "warning: " in cli("compile - -o k.spv", stdin=WARNED).stderr
    cli("check - --strict", stdin=WARNED, status=1)


@pytest.mark.parametrize("command", READERS)
def test_files_that_cannot_be_read(cli, command):
    Path("empty.wgsl").write_text("\n")
    Path("wide.wgsl").write_text("fn f() {}", encoding="utf-16")
    Path("bad.ir").write_text("shaderir 1\nfn")
    Path("out").write_text("precious")
    for name, cause in [
        ("missing.wgsl", "No such file"),
        (".", "it is a folder"),
        ("empty.wgsl", "is empty"),
        ("wide.wgsl", "is not UTF-8"),
        ("bad.ir", "bad.ir:2:3: error: "),
    ]:
        assert cause in cli(f"{command} {name}", status=1).stderr
    assert Path("out").read_text() == "precious"


@pytest.mark.parametrize("command", ["transform", "compile --emit spvasm", "reflect"])
def test_ir_and_windows_files_give_the_same(cli, command):
    cli("transform k.wgsl -o k.ir")
    expected = cli(f"{command} k.wgsl").stdout
    windows = b"\xef\xbb\xbf" + Path("k.wgsl").read_bytes().replace(b"\n", b"\r\n")
    assert cli(f"{command} k.ir").stdout == expected
    assert cli(f"{command} -", stdin="// IR.\n" + Path("k.ir").read_text()).stdout == expected
    assert cli(f"{command} -", stdin=windows).stdout == expected


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("compiel k.wgsl", "did you mean 'compile'"),
        ("transform k.wgsl --passes fold,matrix-aritmetic", "did you mean 'matrix-arithmetic'"),
        ("transform k.wgsl --passes fold:fast", "has no option 'fast'"),
        ("compile k.wgsl --target vulkan2", "vulkan1.3"),
        ("compile k.wgsl --override gain", "NAME=VALUE"),
        ("compile k.wgsl --override gain=lots", "expected a number"),
        ("compile k.wgsl -o ./k.wgsl", "would overwrite k.wgsl"),
        ("transform k.wgsl -o k.wgsl", "would overwrite k.wgsl"),
        ("transform k.wgsl -o k.spv", "is written by `shaderir compile`"),
        ("compile k.wgsl -o other.wgsl", "is written by `shaderir transform`"),
        ("run k.wgsl --workgroups 0x10", "whole numbers"),
        ("run k.wgsl --shape result=1" + ",1" * 70, "at most 16 numbers"),
        ("check", "Missing argument"),
    ],
)
def test_bad_usage(cli, line, fault):
    assert fault in cli(line, status=2).stderr


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("compile k.wgsl -o no/where.spv", "cannot write no/where.spv"),
        ("compile k.wgsl -o .", "cannot write ."),
        ("compile k.wgsl -o new/", "name a file, not a folder"),
        ("compile k.wgsl -e mian", "main"),
        ("compile k.wgsl --override gian=2", "gain"),
        ("reflect k.wgsl -e mian", "did you mean 'main'"),
        ("passes --load nothing.py", "cannot load nothing.py"),
        ("passes flod", "did you mean 'fold'"),
    ],
)
def test_bad_input(cli, line, fault):
    assert re.search(f"error: .*{fault}", cli(line, status=1).stderr)


def test_transform(cli):
    assert "spirv MatrixTimesVector" in cli("transform k.wgsl --passes matrix-arithmetic").stdout
    cli("transform k.wgsl --override gain=2.5 -p optimize -o out.wgsl")
    assert "* 2.5 +" in Path("out.wgsl").read_text()


@pytest.mark.parametrize(("text", "number"), [("007", 7), ("-0X10", -16), ("+3", 3), (".5", 0.5)])
def test_spellings_of_an_override(cli, text, number):
    assert f"* {float(number)} +" in cli(f"transform k.wgsl --override gain={text} --emit wgsl").stdout


def test_reflect_names_a_misspelt_override_while_another_has_no_value(cli):
    source = "override size: u32; @compute @workgroup_size(size) fn main() {}"
    assert "did you mean 'size'" in cli("reflect - --override szie=4", stdin=source, status=1).stderr


def test_transform_chooses_an_entry_point(cli):
    source = "@compute @workgroup_size(1) fn one() {} @compute @workgroup_size(2) fn two() {}"
    assert re.findall(r"fn (\w+)", cli("transform - -e two", stdin=source).stdout) == ["two"]


def test_diff_shows_only_what_changed(cli):
    lines = cli("transform k.wgsl -p matrix-arithmetic,matrix-arithmetic --diff").stdout.splitlines()
    assert [line.split(" = ")[1][:7] for line in lines if line.startswith(("+", "-"))] == [
        "mul mat",
        "spirv M",
    ]
    assert lines[-1] == "// ---- after matrix-arithmetic: no change ----"


def test_diff_is_coloured_on_a_terminal(cli, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[32m+  %turned" in cli("transform k.wgsl -p matrix-arithmetic --diff").stdout


def test_traces_keep_out_of_the_result(cli):
    result = cli("compile k.wgsl --print-after-all --time-passes")
    assert result.stdout_bytes == cli("compile k.wgsl").stdout_bytes
    assert "// ---- after matrix-arithmetic ----\nshaderir 1" in result.stderr
    assert re.search(r"\d+% +1  matrix-arithmetic\n", result.stderr)


def test_a_users_passes(cli):
    Path("mine.py").write_text(PASSES)
    assert " = sub " in cli("transform k.wgsl -p wrong --load mine.py").stdout
    assert "Subtracts [bold]instead[/bold]." in cli("passes --load mine.py").stdout
    assert "option really, by default True" in cli("passes wrong").stdout
    assert "pass 'vandal' broke" in cli("compile k.wgsl -p fold,vandal", status=1).stderr
    assert "'wrong'" in cli("transform k.wgsl -p optimize,wrong,fold --check", status=1).stderr
    assert cli("transform k.wgsl -p optimize --check").stderr
    assert cli("transform k.wgsl -p impatient", status=130).stderr == "interrupted\n"


def test_passes_as_json(cli):
    listed = {entry["name"]: entry for entry in json.loads(cli("passes --format json").stdout)}
    assert "fold" in listed["optimize"]["steps"]
    assert listed["unroll-loops"]["options"]["unroll_budget"] > 0


def test_compile(cli):
    cli("compile k.wgsl -o k.spv --validate")
    assert Path("k.spv").read_bytes() == shaderir.compile(Path("k.wgsl").read_text()).spirv
    cli("compile k.wgsl -o k.spvasm --target vulkan1.3 -g")
    assert all(word in Path("k.spvasm").read_text() for word in ("Version: 1.6", "OpLine", '"turned"'))
    plain = cli("compile k.wgsl --emit spvasm").stdout
    assert "OpArrayLength" in plain and "OpLine" not in plain
    assert "OpArrayLength" not in cli("compile k.wgsl --emit spvasm --no-bounds-checks").stdout
    assert cli("compile k.wgsl --emit spvasm --spirv-opt --validate").stdout != plain


def test_only_what_needs_spirv_tools_fails_without_them(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(sys, "executable", "/nowhere/python")
    cli("compile k.wgsl -o k.spv")
    cli("explore k.wgsl -o k.html")
    assert "install" in cli("compile k.wgsl -o k.spv --validate", status=1).stderr.lower()


def test_reflect(cli):
    source = """
        enable f16;
        @id(4) override size: u32;
        struct Item { at: vec3f, weight: f16, turn: mat2x3f }
        struct Items { count: atomic<u32>, all: array<Item> }
        @group(1) @binding(2) var<storage, read_write> items: Items;
        var<immediate> seed: u32;
        var<workgroup> tile: array<f32, size>;
        @compute @workgroup_size(size, 2) fn sized() { tile[0] = f32(seed); }
        @compute @workgroup_size(8) fn halves() { items.all[0].weight += 1; }
        @fragment fn paint() { atomicAdd(&items.count, 1); }"""
    check_golden(cli("reflect -", stdin=source).stdout, Path(__file__).parents[1] / "golden" / "reflect.json")
    (sized,) = json.loads(cli("reflect - -e sized --override 4=16", stdin=source).stdout)["entry_points"]
    assert (sized["workgroup_size"], sized["workgroup_memory"]) == ([16, 2, 1], 64)


def start(*arguments, python=(), **streams):
    environment = os.environ | {"PYTHONPATH": str(Path(shaderir.__file__).parents[1])}
    command = [sys.executable, *python, "-m", "shaderir", *arguments]
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, **streams)


def test_compile_imports_nothing_heavy(cli):
    imported = (
        start("compile", "k.wgsl", "-o", "k.spv", python=["-X", "importtime"]).communicate()[1].decode()
    )
    assert "shaderir.spirv_emit" in imported
    assert not re.findall(r"\| +(rich|vulkan|onnx|diskcache|shaderir\.(?:ops|wgsl_emit))$", imported, re.M)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and signals")
def test_no_traceback_from_the_outside_world(cli):
    reading, writing = os.pipe()
    os.close(reading)
    process = start("transform", "k.wgsl", stdout=writing)
    os.close(writing)
    assert (process.communicate()[1], process.returncode) == (b"", 141)

    with open("/dev/full", "wb") as full:
        process = start("transform", "k.wgsl", stdout=full)
    assert process.communicate()[1] == b"error: cannot write to standard output: No space left on device\n"

    for stream, arguments in enumerate([("check", "-"), ("compile", "k.wgsl")]):
        process = start(*arguments, preexec_fn=partial(os.close, stream))
        assert (process.communicate()[1].endswith(b": it is closed\n"), process.returncode) == (True, 1)

    Path("slow.py").write_text("import time\nprint(flush=True)\ntime.sleep(60)")
    process = start("passes", "--load", "slow.py", stdout=subprocess.PIPE, preexec_fn=hear_interrupts)
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == (b"interrupted\n", 130)


def hear_interrupts():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore them.


def test_a_file_that_a_loaded_pass_leaves_open_is_written(cli):
    Path("logging_pass.py").write_text(
        "from shaderir.transforms import transform\n"
        "log = open('log.txt', 'w')\n"
        "log.write('loaded')\n"
        "@transform('logs')\n"
        "def logs(module): log.write('ran')\n"
    )
    start("passes", "--load=logging_pass.py", stdout=subprocess.PIPE).communicate()
    assert Path("log.txt").read_text() == "loaded"
