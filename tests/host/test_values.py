"""Packing for WGSL's layout, and the checks on a dispatch's arguments. None of it needs a device."""

import struct
from collections import namedtuple

import numpy as np
import pytest

from shaderir import ArgumentError
from shaderir.core.types import (
    F16,
    F32,
    I32,
    U32,
    AccessMode,
    Array,
    Atomic,
    Matrix,
    Member,
    Space,
    Struct,
    Vector,
)
from shaderir.host.bindings import Binding, Interface
from shaderir.host.grids import grid_for_threads, grid_of
from shaderir.host.values import HostValue, check_aliasing, check_names, zeros_for

VEC3, VEC4 = Vector(F32, 3), Vector(F32, 4)
BODY = Struct("Body", (Member("id", U32), Member("at", VEC3), Member("mass", F32)))
PARAMS = Struct("Params", (Member("count", U32), Member("scale", F32), Member("shift", Vector(I32, 2))))
LIST = Struct("List", (Member("head", VEC4), Member("items", Array(F32))))
PACKED_BODY = np.dtype([("id", "u4"), ("at", "f4", 3), ("mass", "f4")])


def binding(type_, name="x", writable=False):
    return Binding(name, 0, 0, Space.STORAGE, AccessMode.READ_WRITE if writable else AccessMode.READ, type_)


def packed(type_, value):
    return HostValue(binding(type_), value).pack().tobytes()


def floats(*values):
    return struct.pack(f"<{len(values)}f", *values)


def test_dtypes_have_wgsl_offsets():
    dtype = binding(Array(BODY)).dtype
    assert ([dtype.fields[name][1] for name in dtype.names], dtype.itemsize) == ([0, 16, 28], 32)
    spaced = Struct(
        "S", (Member("a", F16, size=12), Member("m", Matrix(F32, 2, 3), align=64), Member("b", BODY))
    )
    dtype = binding(spaced).dtype
    assert ([dtype.fields[name][1] for name in dtype.names], dtype.itemsize) == ([0, 64, 96], 128)
    assert dtype["m"].shape == (3, 2)
    assert binding(Array(Atomic(I32))).dtype == np.int32


@pytest.mark.parametrize(
    "type_",
    [
        F16,
        VEC3,
        Matrix(F32, 4, 3),
        BODY,
        LIST,
        Array(VEC3),
        Array(BODY, 3),
        Array(Array(Matrix(F16, 2, 3), 2)),
    ],
    ids=str,
)
def test_zeros_fit_and_come_back_as_they_went(type_):
    array = zeros_for(binding(type_), 5)
    value = HostValue(binding(type_, writable=True), array)
    value.unpack(np.random.default_rng(0).integers(1, 60, value.nbytes, np.uint8))
    copy = zeros_for(binding(type_), 5)
    HostValue(binding(type_, writable=True), copy).unpack(value.pack())
    assert array.tobytes() == copy.tobytes() != bytes(array.nbytes)


def test_vec3_is_padded():
    points = np.arange(6, dtype="f4").reshape(2, 3)
    assert packed(Array(VEC3), points) == floats(0, 1, 2, 0, 3, 4, 5, 0)
    assert packed(Array(VEC3), points.reshape(2, 1, 3)) == floats(0, 1, 2, 0, 3, 4, 5, 0)
    assert packed(Array(VEC3), np.arange(4, dtype="f4").reshape(1, 4)) == floats(0, 1, 2, 3)


def test_matrices_go_in_by_column():
    assert packed(Matrix(F32, 2, 3), [[1, 2], [3, 4], [5, 6]]) == floats(1, 3, 5, 0, 2, 4, 6, 0)
    assert packed(Matrix(F32, 2, 2), np.float32([[1, 2], [3, 4]])) == floats(1, 3, 2, 4)


def test_every_spelling_of_a_struct_packs_alike():
    expected = struct.pack("<I12x4f", 7, 1, 2, 3, 0.5)
    record = np.array([(7, (1, 2, 3), 0.5)], PACKED_BODY)
    reordered = np.array(
        [(0.5, 9, (1, 2, 3), 7)], [("mass", ">f4"), ("pad", "u1"), ("at", "f4", 3), ("id", "u4")]
    )
    named = namedtuple("Named", "mass at id")(0.5, (1, 2, 3), 7)
    for value in ({"mass": 0.5, "id": np.int64(7), "at": [1, 2, 3]}, (7, (1, 2, 3), 0.5), named, record[0]):
        assert packed(BODY, value) == packed(Array(BODY), [value]) == expected
    for value in (record, reordered, record.astype(binding(BODY).dtype)):
        assert HostValue(binding(BODY), value).nbytes == 32
        data = packed(Array(BODY), value)
        assert (data[:4], data[16:]) == (expected[:4], expected[16:])


def test_a_dict_of_numbers_packs_as_a_tuple_of_them_does():
    spaced = Struct(
        "S", (Member("h", F16), Member("i", I32, align=8), Member("f", F32, size=12), Member("u", U32))
    )
    values = {"u": 2**32 - 1, "f": 0.1, "i": -(2**31), "h": 3}
    assert packed(spaced, values) == packed(spaced, (3, -(2**31), 0.1, 2**32 - 1))
    for change in ({"u": -1}, {"i": 1.5}, {"h": 1e5}, {"f": np.zeros(())}, {"extra": 1}):
        with pytest.raises(ArgumentError):
            packed(spaced, values | change)


def test_a_runtime_sized_member_sets_the_size_exactly():
    assert packed(LIST, {"head": [1, 2, 3, 4], "items": np.float32([5])}) == floats(1, 2, 3, 4, 5)
    assert HostValue(binding(LIST), zeros_for(binding(LIST), 3)).nbytes == 28


def test_arrays_in_a_dict_receive_results():
    head, items = np.zeros(4, "f4"), np.zeros(2, "f4")
    value = HostValue(binding(LIST, writable=True), {"head": head, "items": items})
    value.unpack(np.arange(6, dtype="f4").view(np.uint8))
    assert (head.tolist(), items.tolist()) == ([0, 1, 2, 3], [4, 5])


def test_an_integer_past_64_bits_is_still_a_float():
    assert packed(Array(F32), [1, 2**70]) == floats(1, 2.0**70)


def test_bytes_fit_anything():
    for value in (bytes(range(40)), bytearray(range(40)), np.arange(40, dtype=np.uint8).reshape(5, 8)):
        assert packed(BODY, value) == bytes(range(40))


@pytest.mark.parametrize(
    ("type_", "value", "message"),
    [
        (
            Array(F32),
            np.zeros(4),
            r"needs float32, but the array is float64; convert it with \.astype\(np.float32\)",
        ),
        (Array(U32), np.zeros(4, "i4"), "needs uint32, but the array is int32"),
        (Array(VEC3), np.zeros((4, 3)), "needs float32, but the array is float64"),
        (Array(F32), np.zeros(2, object), "Python objects"),
        (Array(F32, 8), np.zeros(7, "f4"), "at least 8 float32 values, but got 7"),
        (Array(F32), np.zeros(0, "f4"), "at least 1 float32 values, but got 0"),
        (Array(VEC3, 4), np.zeros((3, 3), "f4"), "at least 4 elements, but got 3"),
        (BODY, np.zeros(31, np.uint8), "at least 32 bytes, but got 31"),
        (BODY, np.zeros(2, PACKED_BODY), r"needs the shape \(\), but got \(2,\)"),
        (Array(VEC3), np.zeros(12, "f4"), r"needs the shape \(n, 3\), but got \(12,\)"),
        (Array(VEC4), np.zeros((4, 3), "f4"), r"needs the shape \(n, 4\), but got \(4, 3\)"),
        (Array(VEC4), np.zeros(6, "f4"), "6 values leave 2 over"),
        (Matrix(F32, 2, 3), np.zeros((2, 3), "f4"), r"shape \(3, 2\) \(rows, then columns\)"),
        (Matrix(F32, 2, 2), np.zeros(4, "f4"), r"shape \(2, 2\)"),
        (Array(BODY), np.zeros((2, 8), "f4"), "give a structured array with the fields id, at, mass"),
        (
            Array(BODY),
            np.zeros(2, [("id", "u4"), ("at", "f4", 3), ("mas", "f4")]),
            "no field 'mass'; it has 'mas'",
        ),
        (Array(BODY), np.zeros(2, [("id", "u4"), ("at", "f8", 3), ("mass", "f4")]), r"x\.at' is vec3<f32>"),
        (Array(BODY, 2), [(1, (1, 2, 3), 1)], "a list of 2 items"),
        (PARAMS, {"count": 1, "scael": 1, "shift": (0, 0)}, "no member 'scael'; did you mean 'scale'"),
        (PARAMS, {"count": 1}, "needs a value for the members 'scale', 'shift'"),
        (PARAMS, {"count": -1, "scale": 1, "shift": (0, 0)}, "-1 is out of the range of u32"),
        (PARAMS, {"count": 1.5, "scale": 1, "shift": (0, 0)}, "needs whole numbers"),
        (PARAMS, {"count": 1, "scale": 1, "shift": (0, 0, 0)}, r"needs the shape \(2,\)"),
        (PARAMS, 3, "needs a dict or a structured array"),
        (U32, 2**32, "out of the range of u32"),
        (I32, 10**30, "out of the range of i32"),
        (F16, 70000.0, "out of the range of f16"),
        (F32, "1", "needs numbers or a NumPy array, not str"),
        (F32, None, "got null"),
        (Matrix(F32, 2, 2), [[1, 2], [3]], "not all of one length"),
    ],
)
def test_a_mistake_is_named_with_its_binding(type_, value, message):
    with pytest.raises(ArgumentError, match=message) as caught:
        HostValue(binding(type_), value)
    assert "'x" in str(caught.value)


@pytest.mark.parametrize("value", [[1.0], bytes(4), np.broadcast_to(np.float32(1), 4)])
def test_an_output_must_be_able_to_hold_results(value):
    with pytest.raises(ArgumentError, match="'x' is read_write"):
        HostValue(binding(Array(F32), writable=True), value)


def test_names_and_aliasing():
    bindings = tuple(binding(Array(F32), name, name != "source") for name in ("source", "left", "right"))
    interface = Interface("main", (1, 1, 1), bindings, frozenset({"spare"}), 0)
    x = np.zeros(8, "f4")

    def check(arguments):
        check_names(interface, arguments)
        check_aliasing(HostValue(one, arguments[one.name]) for one in bindings)

    fine = {"source": x, "left": x[::2], "right": x[1::2], "spare": None}
    check(fine)
    for arguments, message in [
        (fine | {"right": x[4:]}, "'left' and 'right' are both read_write, but their arrays share memory"),
        ({"source": x, "left": x}, "'main' needs a value for the binding 'right'"),
        ({"source": x, "left": x, "rihgt": x}, "no binding 'rihgt'; did you mean 'right'"),
    ]:
        with pytest.raises(ArgumentError, match=message):
            check(arguments)


def test_grids():
    assert [grid_of(given) for given in (3, np.int64(3), (3,), [3, 1], np.array([3, 1, 1]))] == [
        (3, 1, 1)
    ] * 5
    assert grid_for_threads((65, 8, 0), (64, 4, 1)) == (2, 2, 0)
    for given in (-1, 1.0, (), (1, 1, 1, 1), "4", None, (1, 2**32)):
        with pytest.raises(ArgumentError, match="one to three whole numbers"):
            grid_of(given)
