"""Tuning and timing on a GPU, from the command line."""

import json
import os
import shutil
from pathlib import Path

import pytest

PRODUCT = """\
tensors: {A: "f64[64,40]", B: "f64[40,72]", C: "f64[64,72]", alpha: f64 = 2}
equations: ["C[i,j] += alpha * A[i,k] * B[k,j]"]
"""
PROBLEM = ("product.yaml", "--device", "cuda")


@pytest.fixture(autouse=True)
def files(cli, tmp_path, monkeypatch):
    Path("product.yaml").write_text(PRODUCT)
    monkeypatch.setenv("TILEWRIGHT_CACHE", str(tmp_path / "cache"))


def test_a_winner_holds_for_any_threads_and_bench_times_it(cli, gpu):
    assert ", 0 failed" in cli("tune", *PROBLEM, "--budget", "2s", "--threads", "1", **gpu).stdout
    report = json.loads(cli("bench", *PROBLEM, "--json", "--threads", "3", **gpu).stdout)
    assert report["tuned"] and report["device"] == "cuda:0"
    assert 0 < report["roofline"]["seconds"] < report["seconds"]
    assert ", tuned, on cuda:0 (" in cli("bench", *PROBLEM, **gpu).stdout


def test_bench_and_the_tuner_agree_on_the_time(cli, emulator):
    """The emulator's clock counts work, so a transfer or the host's time would show."""
    cli("tune", *PROBLEM, "--budget", "0.001s", **emulator)
    (entry,) = Path("cache").glob("*.measured")
    tuned = int(entry.read_text().split("picoseconds ")[1].split()[0]) * 1e-12
    report = json.loads(cli("bench", *PROBLEM, "--json", **emulator).stdout)
    assert report["seconds"] == pytest.approx(tuned, rel=1e-3)


def test_a_cublas_winner_needs_the_same_cublas(cli, emulator):
    """cuBLAS is tried early and beats the first kernels, but a long search may overtake it."""
    for attempt in range(12):  # a busy machine takes longer to get to it
        cli("cache", "clear")
        cli("tune", *PROBLEM, "--budget", f"{0.3 * 1.4**attempt:.2f}s", **emulator)
        if "blas      cuBLAS 13." in cli("cache", "list").stdout:
            break
    assert "blas=yes" in cli("explain", *PROBLEM, **emulator).stdout
    other = emulator | {"CUBLAS_EMULATE_DOUBLE_PRECISION": "1"}
    assert "blas=yes" not in cli("explain", *PROBLEM, **other).stdout

    # A library of its name, with none of its functions.
    Path("broken").mkdir()
    shutil.copy(Path(emulator["LD_LIBRARY_PATH"], "libnvrtc.so.13"), "broken/libcublas.so.13")
    other = {"LD_LIBRARY_PATH": "broken" + os.pathsep + emulator["LD_LIBRARY_PATH"]}
    assert "blas=yes" not in cli("explain", *PROBLEM, **other).stdout
    assert "this cuBLAS lacks cublas" in cli("doctor", "--device", "cuda", **other).stdout
    cli("run", *PROBLEM, "--random", **other)
