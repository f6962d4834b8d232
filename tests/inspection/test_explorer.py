"""What the explore page holds. tests/browser tests what it does."""

import json
import re

import pytest

import shaderir
from shaderir import transforms
from shaderir.inspection.explorer import LineFigures, explore
from shaderir.ir.printer import print_module
from shaderir.transforms import runner
from tests.transforms.large_programs import SHAPES, Work
from tests.transforms.own_passes import own_passes  # noqa: F401

HOSTILE = "</script><!--<script>document.title = 'broken'</script><img src=x> {data}"
SOURCE = f"""// {HOSTILE}
struct Turn {{ m: mat2x2f }}
@group(0) @binding(0) var<storage, read_write> turn: Turn;
fn square(m: mat2x2f) -> mat2x2f {{
    var copy = m;
    return copy * m;
}}
@compute @workgroup_size(1)
fn main() {{
    turn.m = square(turn.m);
}}"""


def page_of(source, **options):
    return explore(shaderir.parse(source), source, "<b>.wgsl", **options)


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


def test_all_three_are_linked_by_line():
    data = data_of(page_of(SOURCE))
    assert data["source"] == SOURCE.split("\n")
    stage = data["stages"].index("matrix-arithmetic")
    changed = [
        (text.split()[3], line, added == stage)
        for text, line, added, gone in data["ir"]
        if stage in (added, gone)
    ]
    assert changed == [("mul", 6, False), ("spirv", 6, True)]
    assert [line for text, line in data["spirv"] if "= OpMatrixTimesMatrix" in text] == [6]


@pytest.mark.parametrize(
    ("row", "line"),
    [
        ("%Turn = OpTypeStruct", 2),
        ("OpMemberDecorate %Turn 0 Offset", 2),
        ("%turn = OpVariable", 3),
        ("OpDecorate %turn Binding", 3),
        ("%square = OpFunction", 4),
        ("%m = OpFunctionParameter", 4),
        ("%copy = OpVariable", 5),
        ("OpEntryPoint", 9),
        ("OpExecutionMode", 9),
        ("%float = OpTypeFloat", 0),
    ],
)
def test_declarations_are_linked_to_their_spirv(row, line):
    assert [found for text, found in data_of(page_of(SOURCE))["spirv"] if row in text] == [line]


@pytest.mark.usefixtures("own_passes")
def test_each_stage_can_be_read_back_from_the_rows():
    @transforms.transform("rename")
    def rename(module):
        module.functions[0].name = "other"

    @transforms.transform("rebind")
    def rebind(module):
        module.root.first.binding = 7

    source, passes = SHAPES["many functions"](3), ["rename", "rebind", "optimize"]
    module, memory = shaderir.parse(source), {}
    texts = [print_module(module, memory)]
    shaderir.compile(module, passes=passes, after_each=lambda _, m: texts.append(print_module(m, memory)))
    data = data_of(page_of(source, passes=passes))
    assert len(data["stages"]) == len(texts)
    for stage, expected in enumerate(texts):
        rows = [
            text for text, _, added, gone in data["ir"] if added <= stage and (gone is None or stage < gone)
        ]
        assert rows == expected.splitlines()


def test_the_page_is_self_contained_and_escaped():
    page = page_of(SOURCE, figures=[LineFigures(HOSTILE, {6: 2, 7: float("nan")})])
    assert not re.search(r"https?:|<img|<b>|<!--", page)
    assert page.count("</script>") == 2
    assert data_of(page)["figures"] == [{"name": HOSTILE, "values": {"6": 2}, "isShare": False}]


@pytest.mark.parametrize("shape", ["many functions", "one variable"])
def test_work_and_size_grow_as_the_source_does(shape, monkeypatch):
    monkeypatch.setattr(runner, "verify_always", False)
    page_of(SOURCE)  # The imports are not counted.
    figures = []
    for n in (15, 90):
        source = SHAPES[shape](n)
        module = shaderir.parse(source)
        with Work() as work:
            page = explore(module, source, "k.wgsl")
        figures.append((work.lines, len(json.dumps(data_of(page)))))
    assert all(large < 6.3 * small for small, large in zip(*figures, strict=True))


def test_spirv_dis_is_not_given_thousands_of_ids_with_one_name():
    rows = data_of(page_of(SHAPES["one variable"](150), passes=["promote-variables"]))["spirv"]
    assert sum(text.endswith('"v"') for text, _ in rows) == 200
