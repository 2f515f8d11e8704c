"""examples/nbody, examples/kirchhoff and examples/peptides, with their checks and their files."""

import gzip
import os
import re
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
from test_fluids import read_picture

ROOT = Path(__file__).resolve().parents[2]
PLANT = runpy.run_path(str(ROOT / "examples/peptides/plant.py"))
MGF, FASTA = PLANT["plant"](4, 6)


@pytest.fixture
def example(build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(name, *words, status=0, **environment):
        sanitizers = {"ASAN_OPTIONS": "exitcode=99:detect_leaks=0", "UBSAN_OPTIONS": "exitcode=99"}
        done = subprocess.run(
            [build / f"bin/example-{name}", *map(str, words)],
            env=os.environ | sanitizers | environment,
            capture_output=True,
            text=True,
            errors="replace",
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stderr if status else done.stdout

    return run


def save(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def test_a_cluster_keeps_its_energy_and_momentum(example):
    example("nbody", "--bodies", 203, "--steps", 0, "--reference", "--out", "start.txt")
    output = example("nbody", "start.txt", "--steps", 205, "--out", "end.txt")
    totals = np.array(re.findall(r"energy (\S+)  momentum (\S+) (\S+) (\S+)", output), float)
    assert "time    1.0250" in output and totals[0, 0] == pytest.approx(-0.25, abs=0.04)
    assert np.ptp(totals[:, 0]) < 2e-5 and np.ptp(totals[:, 1:], axis=0).max() < 1e-6
    start, end = np.loadtxt("start.txt"), np.loadtxt("end.txt")
    m, x, v = end[:, 0], end[:, 1:4], end[:, 4:]
    inverse = (((x - x[:, None]) ** 2).sum(axis=2) + 0.05**2) ** -0.5
    energy = m @ (v**2).sum(axis=1) / 2 - m @ np.triu(inverse, 1) @ m
    assert totals[-1] == pytest.approx([energy, *(m @ v)], abs=1e-6)
    assert np.abs(v - start[:, 4:]).mean() > 0.1


def test_two_bodies_change_places_in_half_of_keplers_period(example):
    text = "\ufeff# m x v\r\n0.5 -0.5 0 0  0 -0.5 0  # one\r\n\r\n.5\t.5 0 0 0 5e-1 0"
    words = "--steps", 200, "--dt", np.pi / 200, "--softening", 1e-4, "--reference"
    example("nbody", save("pair.txt", text), *words, "--out", "end.txt")
    expected = [[0.5, 0.5, 0, 0, 0, 0.5, 0], [0.5, -0.5, 0, 0, 0, -0.5, 0]]
    assert np.loadtxt("end.txt") == pytest.approx(np.array(expected), abs=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 0 0 0 0 0 0\n1 0 0\n", "b.txt:2: a component of the position is missing"),
        ("1,0,0,0,0,0,0", "b.txt:1: the mass must be a finite number, not `1,0,0"),
        ("1 0 0 0 0 0 nan", "b.txt:1: a component of the velocity must be a finite number"),
        ("1 0 0 0 0 0 0 7", "b.txt:1: `7` follows the mass"),
        ("-1 0 0 0 0 0 0", "b.txt:1: the mass is negative"),
        ("# nothing\n", "b.txt:1: the file has no bodies"),
        ("1 0 0 0 1e30 0 0", "the energy is not finite at time 0"),
        ("1 0 0 0 0 0 0", "cannot write no/such.txt"),
    ],
)
def test_bad_bodies_are_named(example, text, message):
    words = save("b.txt", text), "--reference", "--out", "no/such.txt"
    assert message in example("nbody", *words, status=1)


def test_a_point_diffractor_focuses_on_itself(example):
    words = "--positions", 131, "--times", 203, "--shots", 30, "--place", 600, "--time", 0.5
    output = example("kirchhoff", *words, "--picture", "focus.ppm")
    amplitude = float(re.findall(r"peaks at 600.0 m, 0.500 s, with amplitude (\S+)", output)[0])
    assert 0.95 * 32 * 30 < amplitude <= 32 * 30  # every trace adds the top of its wavelet
    picture = read_picture(Path("focus.ppm"))
    assert picture.shape == (203, 131, 3) and picture[125, 48].tolist() == [255, 250, 180]
    rows, columns = np.nonzero(picture[..., 1] > 150)
    assert abs(rows - 125).max() < 8 and abs(columns - 48).max() < 4


@pytest.fixture
def search(example):
    def run(mgf, fasta, *words, compiled=False, status=0, **environment):
        words = (
            save("s.mgf", mgf),
            save("p.fasta", fasta),
            *words,
            *["--reference"] * (not compiled),
        )
        output = example("peptides", *words, status=status, **environment)
        return output if status else [line.split("\t") for line in output.splitlines()[1:]]

    return run


def test_planted_peptides_are_found(search):
    """They fill more than one batch."""
    mgf, fasta = PLANT["plant"](20, 2060)
    rows, proteins = search(mgf, fasta, compiled=True), fasta.splitlines()[1::2]
    assert [row[3] for row in rows] == re.findall("TITLE=(.*)", mgf)
    assert [row[2] for row in rows] == re.findall(r"CHARGE=(\d)", mgf)
    assert all(row[3] in proteins[int(row[4].removeprefix("protein"))] for row in rows)
    assert max(abs(float(row[5])) for row in rows) < 2e-4


def wrapped(fasta):
    return re.sub(r"[A-Z]{10}", lambda run: run[0] + " \n"[run.start() % 2], fasta)


def windows(text):
    return "\ufeff" + text.replace("\n", "\r\n").rstrip()


SAVED = {
    "on Windows": (windows(MGF), windows(FASTA)),
    "joined": (MGF.replace("BEGIN", "\ufeffBEGIN"), FASTA.replace(">", "\ufeff>")),
    "wrapped, in lower case": (MGF.replace("BEGIN IONS", "begin ions"), wrapped(FASTA).lower()),
    "with comments": (
        "# a\n; b\n! c\n/ d\n" + MGF.replace("\n", " \n\n").replace("CHARGE", "# e\nCHARGE"),
        "; a\n# b\n\n>empty\n" + FASTA.replace("\n>", "*\n\n;c\n> "),
    ),
    "with more fields": (
        "COM=run 1\nMASS=Monoisotopic\n_DISTILLER_RAWFILE[0]={1}a.raw\n"
        + re.sub(r"(PEPMASS=.*)", r"\1 1.2e5\nRTINSECONDS=3-4\nSCANS=7\nTITLED=no", MGF),
        FASTA + FASTA.replace("protein", "again"),
    ),
    "with charged fragments": (re.sub(r"(?m)^([\d.]+) (.*)", r"\1\t\2\t1+", MGF), FASTA),
    "without charges": (re.sub(r"CHARGE=.*\n", "", MGF), FASTA),
    "with unknown charges": (re.sub(r"CHARGE=.*", "CHARGE=0", MGF), FASTA),
    "with lists of charges": (re.sub(r"CHARGE=.*", "CHARGE=1+, 2+ and +3", MGF), FASTA),
    "with charges in PEPMASS": ("CHARGE=1+\n" + MGF.replace("\nCHARGE=", " 100 "), FASTA),
    "with two precursors": (MGF.replace("PEPMASS", "PEPMASS=400.1\nPEPMASS"), FASTA),
}


@pytest.mark.parametrize("how", SAVED)
def test_files_read_like_clean_ones(search, how):
    clean = search(MGF, FASTA)
    assert [row[1] for row in clean] == [row[3] for row in clean]
    assert search(*SAVED[how]) == clean


def test_a_charge_at_the_head_is_the_default(search):
    rows = search("CHARGE=3+\n" + re.sub(r"CHARGE=.*\n", "", MGF), FASTA, "--tolerance", 0.01)
    assert [row[2] for row in rows] == [c.strip("2") for c in re.findall(r"CHARGE=(\d)", MGF)]


@pytest.mark.parametrize(
    ("protein", "peptide", "words", "is_found"),
    [
        ("MKAGDESTRAA", "AGDESTR", [], True),
        ("MAAGDESTRAA", "AGDESTR", [], False),
        ("MKAGDESTRPA", "AGDESTR", [], False),
        ("MM*AGDEST*A", "AGDEST", [], True),
        ("MKAGDXESTRAA", "AGDESTR", [], False),
        ("MKAGKDERSTRAA", "AGKDERSTR", [], True),
        ("MKAGKDERSTRAA", "AGKDERSTR", ["--missed", 1], False),
        ("MKAGCESTRAA", "AGCESTR", ["--cysteine", 0], False),
    ],
)
def test_trypsin_cuts_by_its_rules(search, protein, peptide, words, is_found):
    mgf = PLANT["spectrum"](peptide, PLANT["random"].Random(0))
    (row,) = search(mgf, f">a\n{protein}\n>b\nWWWWWWWWWW", *words)
    assert row[3] == peptide * is_found and len(row) == 7


def spectrum(*lines):
    return "\n".join(["BEGIN IONS", *lines, "END IONS\n"])


@pytest.mark.parametrize(
    ("mgf", "message"),
    [
        ("", "1: the file has no spectra"),
        (FASTA, "1: an MGF file needs BEGIN IONS before `>protein0"),
        ("\nBEGIN IONS\nPEPMASS=500\n1 2", "4: the spectrum that begins on line 2 has no END IONS"),
        (spectrum("BEGIN IONS"), "2: the spectrum that begins on line 1 has no END IONS"),
        (spectrum("100 1"), "3: the spectrum that begins on line 1 has no PEPMASS"),
        (spectrum("PEPMASS="), "2: the precursor's m/z is missing"),
        (spectrum("PEPMASS=0"), "2: the precursor's m/z must be positive"),
        (spectrum(*["PEPMASS=500"] * 33), "34: a spectrum may have at most 32 PEPMASS lines"),
        (spectrum("100,5 1"), "2: a peak's m/z must be a finite number, not `100,5`"),
        (spectrum("100 inf"), "2: a peak's intensity must be a finite number"),
        (spectrum("100 -1"), "2: a peak's m/z and intensity cannot be negative"),
        (spectrum("CHARGE=2-"), "2: the charge `2-` is negative"),
        (spectrum("CHARGE=two"), "2: charges go up to 63, and are written like"),
        ("CHARGE=64+", "1: charges go up to 63"),
        (gzip.compress(MGF.encode()), "1: this is not plain text"),
        (MGF.encode("utf-16"), "1: this is not plain text"),
        (MGF.replace("\n", "\r"), "1: lines end in a carriage return alone"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_malformed_spectra_are_named(search, mgf, message):
    assert search(mgf, FASTA, status=1).startswith(f"s.mgf:{message}")


@pytest.mark.parametrize(
    ("fasta", "message"),
    [
        ("\nMKAGDESTR\n", "2: a FASTA file needs a line that starts with > before `MKAGDESTR`"),
        (">a\nMKAG\nDES7R\n", "3: `7R`, at column 4, does not start with an amino acid's letter"),
        (">a\nMKAGR\n", "2: the file gives no peptide of 6 to 50 known residues"),
    ],
)
def test_malformed_proteins_are_named(search, fasta, message):
    assert search(MGF, fasta, status=1) == f"p.fasta:{message}\n"


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["nbody", "--bodies", "1.5"], 2, "--bodies needs a whole number from 1 to 100000000, not"),
        (["nbody", "a", "b"], 2, "too many files"),
        (["nbody", "missing.txt"], 1, "missing.txt: No such file"),
        (["nbody", "."], 1, ".: Is a directory"),
        (["kirchhoff", "--time", "nan"], 2, "--time needs a number from 0 to 1000, not `nan`"),
        (["kirchhoff", "--colour"], 2, "usage: "),
        (["peptides", "s.mgf"], 2, "too few files"),
    ],
)
def test_misuse_is_named(example, words, status, message):
    assert message in example(*words, status=status)
