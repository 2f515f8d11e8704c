""".npy files as NumPy writes and reads them, and files that are damaged."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest


def copy_through(cli, declared, shape, status=0):
    """Copies x.npy to y.npy through tensors of the declared type."""
    extents = str(list(shape)) if shape else ""
    indices = "[" + ",".join("ijk"[: len(shape)]) + "]" if shape else ""
    Path("copy.yaml").write_text(
        f"tensors:\n  x: {declared}{extents}\n  y: {declared}{extents}\n"
        f"equations: |\n  y{indices} = x{indices}\n"
    )
    done = cli("run", "copy.yaml", "x=x.npy", "--reference", status=status)
    return np.load("y.npy") if status == 0 else done.stderr


def saved(array, **options):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, **options)
    return stream.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + data


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    "code, declared, result",
    [
        ("f4", "f32", "f4"),
        ("f8", "f64", "f8"),
        ("c8", "c64", "c8"),
        ("c16", "c128", "c16"),
        ("u1", "u8", "u1"),
        ("i4", "i32", "i4"),
        ("u4", "u32", "u4"),
        ("i8", "i64", "i8"),
        ("u8", "u64", "u8"),
        ("b1", "u8", "u1"),
        ("i1", "i64", "i8"),
        ("i2", "i32", "i4"),
        ("u2", "f64", "f8"),
        ("f8", "f32", "f4"),
        ("f4", "c128", "c16"),
    ],
)
def test_element_types(cli, order, code, declared, result):
    values = np.arange(-9, 15).reshape(2, 3, 4) * 7
    x = (values * (0.3 + 0.7j) if code[0] == "c" else values).astype(order + code)
    np.save("x.npy", x)
    np.testing.assert_array_equal(
        copy_through(cli, declared, x.shape), x.astype(result), strict=True
    )


def test_every_half_precision_number(cli):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    np.save("x.npy", x)
    np.testing.assert_array_equal(copy_through(cli, "f32", x.shape), x.astype(np.float32))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (5,), (2, 3, 4), (3, 0)])
def test_versions_shapes_and_fortran_order(cli, version, shape):
    x = np.array(np.random.default_rng(0).random(shape), order="F")
    Path("x.npy").write_bytes(saved(x, version=version))
    np.testing.assert_array_equal(copy_through(cli, "f64", shape), x, strict=True)


def test_header_from_another_writer(cli):
    header = '{"shape":(2L,),"fortran_order":False,"descr":"<f8"}\n'
    Path("x.npy").write_bytes(with_header(header, struct.pack("<2d", 1, 2)))
    assert copy_through(cli, "f64", (2,)).tolist() == [1, 2]


GOOD = saved(np.ones(4))
SHAPED = "{'descr': '<f8', 'fortran_order': False, 'shape': %s}"
REFUSED = {
    "empty": (b"", "truncated"),
    "cut in the header": (GOOD[:40], "truncated"),
    "cut in the data": (GOOD[:-1], "31 of 32 bytes"),
    "text": (b"1 2 3 4\n", "not a .npy file"),
    "archive": (b"PK\x03\x04" + bytes(30), ".npz"),
    "future": (GOOD[:6] + b"\x04" + GOOD[7:], "version 4"),
    "objects": (saved(np.array([1, None, 2, 3])), "Python objects"),
    "structured": (saved(np.zeros(4, "f4,i4")), "structured"),
    "strings": (saved(np.array(list("abcd"))), "'<U1'"),
    "endless header": (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "limit"),
    "no shape": (with_header("{'descr': '<f8', 'fortran_order': False}"), "malformed"),
    "open quote": (with_header("{'descr': '<f8"), "malformed"),
    "negative": (with_header(SHAPED % "(-4,)"), "malformed"),
    "vast": (with_header(SHAPED % "(1000000000000,)"), "truncated"),
    "overflowing": (with_header(SHAPED % "(4294967296, 4294967296)"), "too large"),
    "many axes": (with_header(SHAPED % str((1,) * 33)), "limit of 32"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refused_files(cli, case):
    contents, cause = REFUSED[case]
    Path("x.npy").write_bytes(contents)
    Path("y.npy").write_bytes(b"precious")
    message = copy_through(cli, "f64", (4,), status=1)
    assert "x.npy" in message and cause in message
    assert Path("y.npy").read_bytes() == b"precious"


@pytest.mark.parametrize(
    "x, declared, cause",
    [
        (np.ones(2), "i64", "f64"),
        (np.ones(2, complex), "f64", "c128"),
        (np.array([1, 2**31]), "i32", "2147483648"),
        (np.array([1, -1]), "u64", "-1"),
        (np.array([1, 2**63], np.uint64), "i64", "9223372036854775808"),
    ],
)
def test_conversions_that_would_lose_something(cli, x, declared, cause):
    np.save("x.npy", x)
    message = copy_through(cli, declared, (2,), status=1)
    assert cause in message and declared in message
    assert not Path("y.npy").exists()
