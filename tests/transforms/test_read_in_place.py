"""A variable's array or struct is not copied to be passed or named, unless it may change meanwhile."""

import numpy as np
import pytest

import shaderir
from tests.transforms.large_programs import each

N = 20_000  # Far more than an invocation may hold.


def shader(body, functions="", n=N, access="read_write"):
    return f"""
    alias Row = array<u32, {n}>;
    struct Tables {{ first: Row, rows: array<Row, 2>, total: u32 }}
    @group(0) @binding(0) var<storage, {access}> tables: Tables;
    @group(0) @binding(1) var<storage, read_write> out: array<u32, 4>;
    fn at(row: Row, i: u32) -> u32 {{ return row[i]; }}
    fn both(t: Tables, i: u32) -> u32 {{ return at(t.first, i) + at(t.rows[i % 2], i); }}
    {functions}
    @compute @workgroup_size(1) fn main() {{ _ = &tables; let i = out[0]; {body} }}
    """


IN_PLACE = {
    "nested calls": ("out[1] = both(tables, i);", ""),
    "let": ("let t = tables; let row = t.rows[i % 2]; out[1] = row[i]; out[2] = at(row, 1);", ""),
    "var that is only read": ("var t = tables; out[1] = t.rows[1][i] + at(t.first, i);", ""),
    "var of a parameter": ("out[1] = f(tables);", "fn f(t: Tables) -> u32 { var u = t; return u.first[2]; }"),
    "var that is assigned once": ("var t: Tables; out[2] = 1; t = tables; out[1] = both(t, i);", ""),
    "returned": (
        "out[1] = row(all(), i % 2)[i];",
        "fn all() -> Tables { return tables; } fn row(t: Tables, r: u32) -> Row { return t.rows[r]; }",
    ),
    "through a pointer": (
        "out[1] = f(&tables, i);",
        "fn f(p: ptr<storage, Tables, read_write>, i: u32) -> u32 { return both(*p, i); }",
    ),
    "in a loop": ("let t = tables; for (var k = 0u; k < i; k++) { out[1] += both(t, k); }", ""),
    "another member is written": ("let t = tables; tables.total = 9; out[1] = t.first[i];", ""),
    "written afterwards": ("let t = tables; out[1] = both(t, i); tables.first[i] = 0;", ""),
    "the callee writes afterwards": (
        "f(tables, i);",
        "fn f(t: Tables, i: u32) { tables.first[0] = t.first[i]; }",
    ),
    "a barrier, but no write": ("let t = tables; storageBarrier(); out[1] = t.first[i];", ""),
    "stored later": ("let row = tables.first; out[1] = row[i]; tables.rows[0] = row;", ""),
}
CLEAR = "fn clear(i: u32) { tables.first[i] = 0; }"
COPIED = {
    "store": ("let t = tables; tables.first[i] = 0; out[1] = t.first[i];", ""),
    "store of the whole": ("let row = tables.first; tables = Tables(); out[1] = row[i];", ""),
    "call": ("let t = tables; clear(i); out[1] = both(t, i);", CLEAR),
    "callee": ("f(tables, i);", CLEAR + "fn f(t: Tables, i: u32) { clear(i); out[1] = t.first[i]; }"),
    "later argument": (
        "out[1] = at(tables.first, f(i));",
        CLEAR + "fn f(i: u32) -> u32 { clear(i); return i; }",
    ),
    "pointer": (
        "let t = tables; f(&tables.first); out[1] = t.first[i];",
        "fn f(p: ptr<storage, Row, read_write>) { p[3] = 0; }",
    ),
    "next round": (
        "let t = tables; for (var k = 0u; k < i; k++) { out[1] += t.first[i]; if k == 0 { clear(i); } }",
        CLEAR,
    ),
    "continuing block": (
        "let t = tables; loop { out[1] += t.first[i]; continuing { "
        "clear(i); out[2]++; break if out[2] > 1; } }",
        CLEAR,
    ),
    "written var": ("var t = tables; t.first[i] = 0; out[1] = t.first[i] + tables.first[i];", ""),
    "read before its assignment": (
        "var t: Tables; out[2] = t.first[i]; t = tables; out[1] = t.first[i];",
        "",
    ),
    "assigned in a branch": ("var t: Tables; if i == 0 { t = tables; } out[1] = t.first[i];", ""),
    "assigned twice": ("var r: Row; r = tables.first; out[2] = r[i]; r = tables.rows[1]; out[1] = r[i];", ""),
    "assignment that is skipped": (
        "loop { var r: Row; if i == 3 { continue; } r = tables.first; "
        "continuing { out[1] = r[i]; break if true; } }",
        "",
    ),
    "swap": ("let row = tables.first; tables.first = tables.rows[1]; tables.rows[1] = row;", ""),
}


def outcome(runner, source, n, **options):
    tables, out = np.arange(3 * n + 1, dtype=np.uint32) + 100, np.uint32([3, 0, 0, 0])
    runner.kernel(source, **options).dispatch(1, tables=tables.view(np.uint8), out=out)
    return out.tolist(), tables.tolist()


@pytest.mark.parametrize("passes", [[], ["optimize"]], ids=["plain", "optimized"])
@pytest.mark.parametrize(("body", "functions"), IN_PLACE.values(), ids=IN_PLACE)
def test_nothing_is_copied(body, functions, passes):
    assert shaderir.compile(shader(body, functions), passes=passes).private_memory < 100


@pytest.mark.parametrize(("body", "functions"), (IN_PLACE | COPIED).values(), ids=IN_PLACE | COPIED)
def test_the_device_reads_what_the_source_says(device, body, functions):
    source = shader(body, functions, n=8)
    assert outcome(device, source, 8) == outcome(shaderir.Interpreter(), source, 8)


def test_a_struct_larger_than_private_memory_runs(device):
    out, tables = outcome(device, shader("out[1] = both(tables, i);", access="read"), N)
    assert out[1] == tables[3] + tables[2 * N + 3]


def test_a_copy_from_before_a_barrier_stays_a_copy(device):
    source = """
    @group(0) @binding(0) var<storage, read_write> out: array<u32, 64>;
    var<workgroup> shared_row: array<u32, 64>;
    @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
      shared_row[i] = i;
      workgroupBarrier();
      let before = shared_row;
      workgroupBarrier();
      if i >= 32 { out[i] = before[63 - i]; } else { shared_row[i] = 0; }
    }"""
    out = np.zeros(64, np.uint32)
    device.kernel(source).dispatch(1, out=out)
    assert out[32:].tolist() == list(range(31, -1, -1))


def test_calls_that_would_need_too_many_copies_still_compile(monkeypatch):
    """Each level passes on its twelve rows in two new orders, and each order would need a copy."""
    monkeypatch.setattr(shaderir.transforms.runner, "verify_always", False)  # It would take most of the time.
    names = each(12, "r<i>,")
    rotated = ", ".join(f"r{(i + 1) % 12}" for i in range(12))
    swapped = ", ".join(f"r{i}" for i in (1, 0, *range(2, 12)))
    parameters = each(12, "r<i>: Row,")
    functions = f"fn g0({parameters}) {{ out[1] += r0[out[0]]; }}"
    functions += each(16, f"fn g<j>({parameters}) {{ g<i>({rotated}); g<i>({swapped}); }}")
    functions += each(12, "var<private> r<i>: Row;")
    assert len(shaderir.compile(shader(f"g16({names});", functions, n=4)).spirv) < 4_000_000
