"""examples/linkage, against NumPy on filesets that the tests make."""

import os
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
MAKER = runpy.run_path(str(ROOT / "examples/linkage/make_fileset.py"))
draw, write, MISSING = MAKER["draw"], MAKER["write"], MAKER["MISSING"]
long_only = pytest.mark.skipif(not os.environ.get("TILEWRIGHT_TEST_LONG"), reason="a long test")


@pytest.fixture
def linkage(build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0, **environment):
        done = subprocess.run(
            [build / "bin/example-linkage", *words],
            env=os.environ | {"ASAN_OPTIONS": "exitcode=99:detect_leaks=0"} | environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stderr if status else done.stdout

    return run


def squared_correlations(copies):
    called = (copies != MISSING).astype(float)
    x = copies * called
    n, sx, sxx = called @ called.T, x @ called.T, (x * x) @ called.T
    spread = n * sxx - sx**2
    with np.errstate(invalid="ignore"):
        return (n * (x @ x.T) - sx * sx.T) ** 2 / (spread * spread.T)


def expect_pairs(output, copies, cutoff):
    r2 = squared_correlations(copies)
    first, second = np.nonzero(np.triu(r2 >= cutoff, 1))
    rows = [line.split("\t") for line in output.splitlines()[1:]]
    assert len(first) > 0
    assert [row[:6] for row in rows] == [
        ["1", str(1000 * (i + 1)), f"v{i}", "1", str(1000 * (j + 1)), f"v{j}"]
        for i, j in zip(first, second, strict=True)
    ]
    assert [float(row[6]) for row in rows] == pytest.approx(r2[first, second], rel=1e-5)


@pytest.mark.parametrize(
    ("variants", "target"),
    [(101, "native")]
    + [pytest.param(1201, t, marks=long_only) for t in ("native", "avx2", "generic")],
)
def test_the_pairs_are_numpys(linkage, variants, target):
    copies = draw(variants, 777)
    write("set", copies)
    expect_pairs(linkage("set", TILEWRIGHT_TARGET=target), copies, 0.2)


@long_only
def test_a_gpu_finds_the_same_pairs(linkage, gpu):
    copies = draw(101, 777)
    write("set", copies)
    expect_pairs(linkage("set", "--device", "cuda", **gpu), copies, 0.2)


@pytest.mark.parametrize("padding", range(4))
@pytest.mark.parametrize("samples", [13, 64, 130])
def test_padding_counts_for_nothing(linkage, samples, padding):
    copies = draw(9, samples)
    write("set", copies, padding)
    expect_pairs(linkage("set", "--cutoff", "0", "--reference"), copies, 0)


def test_a_variant_that_does_not_vary_is_in_no_pair(linkage):
    varied = [0, 1, 2, 2, 0]
    copies = np.array([varied, [1] * 5, [MISSING] * 5, [2, MISSING, 2, 2, 2], varied])
    write("set", copies)
    linkage("set", "--cutoff", "0", "--reference", "--out", "pairs")
    assert Path("pairs").read_text().splitlines() == [
        "CHR_A\tBP_A\tSNP_A\tCHR_B\tBP_B\tSNP_B\tR2",
        "1\t1000\tv0\t1\t5000\tv4\t1",
    ]


def edit(name, change):
    Path(name).write_bytes(change(Path(name).read_bytes()))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.rstrip(),
        lambda text: text.replace(b"\n", b" \n\n"),
    ],
)
def test_other_editors_files_read_alike(linkage, change):
    copies = draw(9, 30)
    write("set", copies)
    edit("set.bim", change)
    edit("set.fam", change)
    expect_pairs(linkage("set", "--cutoff", "0", "--reference"), copies, 0)


SIZES = "bytes, but the 9 variants of the .bim file and the 30 samples of the .fam file take 75"


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("bed", lambda data: b"", "set.bed: byte 0: not a PLINK .bed file"),
        ("bed", lambda data: b"\x1f\x8b" + data[2:], "set.bed: byte 0: not a PLINK .bed file"),
        ("bed", lambda data: data[:2] + b"\0" + data[3:], "byte 2: the file is sample-major"),
        ("bed", lambda data: data[:2] + b"\x10" + data[3:], "byte 2: unknown mode 10"),
        ("bed", lambda data: data[:-1], f"set.bed: it has 74 {SIZES}"),
        ("bed", lambda data: data + b"\0", f"set.bed: it has 76 {SIZES}"),
        ("bim", lambda text: text[:-3], "set.bim:9: expected 6 fields, but found 5"),
        ("bim", lambda text: text.replace(b"3000", b"3e3"), "set.bim:3: the position `3e3` is not"),
        ("bim", lambda text: text.decode().encode("utf-16"), "set.bim:1: this is not plain"),
        ("bim", lambda text: b"\n", "set.bim: there are no variants"),
        ("fam", lambda text: text.replace(b"s4 ", b"s 4 "), "set.fam:5: expected 6 fields, but"),
        ("fam", lambda text: b"", "set.fam: there are no samples"),
    ],
)
def test_a_malformed_file_is_named(linkage, name, change, message):
    write("set", draw(9, 30))
    edit(f"set.{name}", change)
    assert message in linkage("set", status=1)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "usage"),
        (["set", "--cutoff", "1.5"], 2, "--cutoff"),
        (["absent"], 1, "absent.bim: No such file"),
        (["x" * 5000], 1, "name is too long"),
        (["set", "--reference", "--out", "absent/pairs"], 1, "absent/pairs: No such file"),
        (["set", "--reference", "--out", "/dev/full"], 1, "/dev/full: No space"),
    ],
)
def test_bad_requests_are_refused(linkage, words, status, message):
    write("set", draw(9, 30))
    assert message in linkage(*words, status=status)
