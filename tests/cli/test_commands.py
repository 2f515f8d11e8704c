"""Each command, on good input and on bad."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

PRODUCT = """\
sizes: {M: 5, N: 7, K: 9}
types: {T: f64}
tensors:
  A: T[M, K]
  B: T[K, N]
  C: T[M, N]
  alpha: T = 1
equations:
  - C[i,j] += alpha * A[i,k] * B[k,j]
"""

SEVERAL = """\
sizes: {N: ~}
tensors:
  x: f32[N]
  total: f64
  big: i64[*]
kernels:
  double: ['x[i] = 2 * x[i]']
  add: ['total = sum[i](x[i])']
  find: ['emit big = i where x[i] > 1']
"""


@pytest.fixture(autouse=True)
def files(cli):
    Path("product.yaml").write_text(PRODUCT)
    Path("several.yaml").write_text(SEVERAL)
    random = np.random.default_rng(0)
    for name, shape in {"a": (5, 9), "b": (9, 7), "start": (5, 7)}.items():
        np.save(f"{name}.npy", random.random(shape))
    np.save("x.npy", np.array([1.0, 2.0, 3.0]))


def test_check_covers_every_kernel_without_sizes(cli):
    assert cli("check", "several.yaml").stdout.count("is ok") == 3


def test_check_reports_like_a_compiler(cli):
    Path("bad.yaml").write_text(PRODUCT.replace("B[k,j]", "B[kk,j]"))
    lines = cli("check", "bad.yaml", status=1).stderr.splitlines()
    assert lines[0].startswith("bad.yaml:9:")
    assert any("B[kk,j]" in line for line in lines) and any("^" in line for line in lines)


@pytest.mark.parametrize("manner", [[], ["--reference"], ["--threads", "1", "--device=auto"]])
def test_run_writes_the_outputs(cli, manner):
    folder = "new 'folder'/a=b"
    arguments = ["A=a.npy", "B=b.npy", "C=start.npy", "alpha=-2"]
    done = cli("run", "product.yaml", *arguments, "--out", folder, *manner)
    expected = np.load("start.npy") - 2 * np.load("a.npy") @ np.load("b.npy")
    np.testing.assert_allclose(np.load(f"{folder}/C.npy"), expected, rtol=1e-13)
    assert os.listdir(folder) == ["C.npy"]
    assert f"C: f64[5, 7]  min {expected.min():.7g}  max {expected.max():.7g}" in done.stdout


def test_run_random_takes_sizes_and_types_and_repeats(cli):
    arguments = ["product.yaml", "M=3", "T=c64", "alpha=1-2j", "--random"]
    cli("run", *arguments, "--out", "fast")
    cli("run", *arguments, "--out", "plain", "--reference")
    fast = np.load("fast/C.npy")
    assert fast.shape == (3, 7) and fast.dtype == np.complex64 and fast.imag.all()
    np.testing.assert_allclose(fast, np.load("plain/C.npy"), atol=1e-4)


def test_run_prints_a_scalar(cli):
    assert "total: f64 = 6 " in cli("run", "several.yaml", "x=x.npy", "--kernel", "add").stdout
    assert np.load("total.npy").shape == ()


@pytest.mark.parametrize("manner", [[], ["--reference"]])
def test_run_saves_lists(cli, manner):
    cli("run", "several.yaml", "x=x.npy", "--kernel", "find", *manner)
    assert np.load("big.npy").tolist() == [1, 2]


@pytest.mark.parametrize("out", [[], ["--out", "link"], ["--out", "new/.."]])
def test_run_refuses_to_overwrite_an_input(cli, out):
    os.symlink(".", "link")
    done = cli("run", "several.yaml", "x=x.npy", "--kernel", "double", *out, status=1)
    assert "would overwrite the input file" in done.stderr
    assert np.load("x.npy").tolist() == [1, 2, 3]


def test_run_converts_the_start_of_an_output(cli):
    cli("run", "several.yaml", "x=x.npy", "--kernel", "double", "--out", "next")
    np.testing.assert_array_equal(np.load("next/x.npy"), np.float32([2, 4, 6]), strict=True)


@pytest.mark.parametrize(
    "words, cause",
    [
        (["missing.yaml"], "missing.yaml: No such file"),
        (["product.yaml", "A=a.npy"], "B=FILE.npy, or --random"),
        (["product.yaml", "A=a.npy", "B=a.npy"], "K"),
        (["product.yaml", "A=x.npy", "B=b.npy"], "A"),
        (["product.yaml", "A=none.npy"], "none.npy: No such file"),
        (["product.yaml", "A=."], "Is a directory"),
        (["product.yaml", "A=3"], "A is a tensor"),
        (["product.yaml", "Q=3"], "'Q' is not an argument"),
        (["product.yaml", "M=2.5"], "whole number"),
        (["product.yaml", "M=-2"], "negative"),
        (["product.yaml", "T=f99"], "must be a type"),
        (["product.yaml", "alpha=1,5"], "must be a number"),
        (["product.yaml", "alpha=2j", "--random"], "imaginary"),
        (["product.yaml", "--random", "--out", "a.npy"], "Not a directory"),
        (["several.yaml", "x=x.npy"], "double, add, find, with --kernel"),
        (["several.yaml", "--kernel", "triple"], "triple"),
    ],
)
def test_bad_data_is_named_and_damages_nothing(cli, words, cause):
    Path("C.npy").write_bytes(b"precious")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in cli("run", *words, status=1).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    "line, cause",
    [
        ("", "usage:"),
        ("fly", "unknown command 'fly'"),
        ("run", "needs a spec"),
        ("run product.yaml a.npy", "NAME=VALUE"),
        ("run product.yaml M=1 M=2", "given twice"),
        ("run product.yaml --fast", "unknown option '--fast'"),
        ("run product.yaml -x", "unknown option '-x'"),
        ("run product.yaml --out", "needs a value"),
        ("run product.yaml --json", "does not take --json"),
        ("run product.yaml --threads 0", "positive"),
        ("run product.yaml --threads 100000", "the most is"),
        ("run product.yaml --memory lots", "amount of memory"),
        ("run product.yaml --device cuda:", "choose cpu, cuda, cuda:N or auto"),
        ("run product.yaml --device tpu", "unknown device"),
        ("check product.yaml M=1", "takes no arguments"),
        ("tune product.yaml --budget -1s", "length of time"),
        ("explain product.yaml --ranks 4", "one rank"),
        ("emit product.yaml", "--out"),
        ("cache", "list or clear"),
        ("cache export file", "no cache export"),
        ("doctor now", "does not expect"),
    ],
)
def test_bad_usage(cli, line, cause):
    assert cause in cli(*line.split(), status=2).stderr


def test_help_and_version(cli):
    assert cli("--help").stdout == cli("run", "--help").stdout != ""
    assert cli("--version").stdout.startswith("tilewright 0.")


def test_a_missing_compiler_is_named(cli, tmp_path):
    bare = {"TILEWRIGHT_CACHE": str(tmp_path / "cache"), "TILEWRIGHT_CC": "no-such-cc"}
    assert "no-such-cc" in cli("run", "product.yaml", "--random", status=1, **bare).stderr
    assert not Path("C.npy").exists()
    assert "no-such-cc" in cli("doctor", status=1, **bare).stdout
    cli("run", "product.yaml", "--random", "--reference", **bare)


def test_doctor_reports_every_part(cli):
    labels = [line.split()[0] for line in cli("doctor").stdout.splitlines()]
    assert " ".join(labels) == "version target caches threads compiler cache worker blas"


def test_explain_needs_no_data_however_large(cli):
    text = cli("explain", "product.yaml", "M=1000000", "N=1000000").stdout
    assert "sum[" in text and "1000000" in text


def test_explain_shows_statements_that_do_not_compile(cli):
    rows = [" + ".join(f"x[{i}] / x[{j}]" for j in range(50)) for i in range(50)]
    line = f"e = ({') + ('.join(rows)})"
    Path("wide.yaml").write_text(f"tensors: {{x: 'f64[50]', e: f64}}\nequations: ['{line}']\n")
    done = cli("explain", "wide.yaml", status=1)
    assert "x[49] / x[48]" in done.stdout and "--reference" in done.stderr


def test_emit_writes_source_that_compiles_alone(cli):
    assert cli("emit", "product.yaml", "--out", "source").stdout == "source/main_0.c\n"
    subprocess.run(["cc", "-march=native", "-c", "source/main_0.c"], check=True)
    cli("emit", "product.yaml", "--out", "neon", "--target", "neon", TILEWRIGHT_CC="no-such-cc")
    assert Path("neon/main_0.c").stat().st_size > 0
    assert "z80" in cli("emit", "product.yaml", "--out", "z", "--target", "z80", status=1).stderr


def test_tuning_is_remembered_until_the_cache_is_cleared(cli, tmp_path):
    own = {"TILEWRIGHT_CACHE": str(tmp_path / "cache")}
    done = cli("tune", "product.yaml", "M=32", "--budget", "500ms", **own)
    assert "tuning main" in done.stderr and "candidates" in done.stdout
    assert "1 tuned schedules" in cli("cache", "list", **own).stdout

    run = ["run", "product.yaml", "M=32", "--random"]
    assert "(tuned)" in cli(*run, **own).stdout
    assert "(not tuned)" in cli(*run, "--untuned", **own).stdout
    cli("cache", "clear", **own)
    assert "0 binaries, 0 tuned" in cli("cache", "list", **own).stdout


def test_bench_reports_rate_and_roofline(cli):
    report = json.loads(cli("bench", "product.yaml", "--json", "--threads", "1").stdout)
    assert report["flops"] >= 2 * 5 * 7 * 9 and report["threads"] == 1
    assert report["gflops"] == pytest.approx(report["flops"] / report["seconds"] / 1e9, rel=1e-4)
    assert report["roofline"]["bound"] in ("memory", "compute")
    assert "% reached" in cli("bench", "product.yaml").stdout
    assert not Path("C.npy").exists()


def test_the_library_exports_only_its_header(build):
    listing = subprocess.check_output(
        ["nm", "-D", "--defined-only", build / "lib/libtilewright.so"]
    )
    exported = {line.split()[-1] for line in listing.decode().splitlines() if " T " in line}
    header = (Path(__file__).parents[2] / "include/tilewright.h").read_text()
    assert exported == set(re.findall(r"^TW_API[^(]*?(\w+)\(", header, re.MULTILINE))


def test_an_offset_keeps_its_stage_number_unless_it_is_last(cli):
    """Stored schedules refer to stages by position."""
    for formula, stages in (("exp(w[j]) * u[i+t,j]", ["t", "w"]), ("u[i+t,j] * exp(w[j])", ["w"])):
        Path("shift.yaml").write_text(
            "tensors: {u: 'f32[16,24] periodic', w: 'f32[24]', y: 'f32[16,24]'}\n"
            f"equations: [{{repeat: 0 <= t < 9, do: ['y[i,j] += {formula}']}}]"
        )
        said = cli("explain", "shift.yaml").stdout
        assert re.findall(r"stage \d: +a formula of (\w)", said) == stages


def test_offsets_neither_fill_scratch_nor_crowd_out_a_stage(cli):
    terms = " + ".join(f"u[i+t+{k},j]" for k in range(9))
    Path("crowded.yaml").write_text(
        "tensors: {u: 'f32[16,24] periodic', w: 'f32[24]', y: 'f32[16,24]'}\n"
        f"equations: [{{repeat: 0 <= t < 3, do: ['y[i,j] += exp(w[j]) / ({terms})']}}]"
    )
    stages = re.findall(r"stage \d+: +a formula of (.*)", cli("explain", "crowded.yaml").stdout)
    assert stages[:-1] == ["t, computed in place"] * 8
    assert stages[-1].startswith("w")


def test_a_stencil_of_many_functions_has_short_code(cli):
    """A read that follows the counter keeps the stages from being tiled."""
    Path("stages.yaml").write_text(
        "tensors: {u: 'f64[150,170] odd'}\n"
        "equations: [{repeat: 0 <= t < 3, do: [\n"
        "  'a[i,j] = sqrt(abs(u[i,j])) / (9 + u[i,j+1]) + exp(u[i-1,j])',\n"
        "  'b[i,j] = a[i,j] * a[i+1,j] / (20 + abs(a[i,j-1])) - a[i-1,j+1]',\n"
        "  'u[i,j] = b[i+1,j] - 2*b[i,j-2] + b[i-1,j+1] + b[i+t,j]']}]"
    )
    cli("emit", "stages.yaml", "--target", "avx512", "--out", "code")
    assert Path("code/main_0.c").read_text().count("_exp(v") < 200
