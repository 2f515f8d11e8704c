"""The self-check and the ceilings of a GPU, as `doctor` shows them."""

import re
from pathlib import Path

import pytest

PRIMITIVES = ["packs", "copy", "exchange", "stream", "prefetch", "mma4", "mma8", "mma16", "bits"]


@pytest.fixture
def doctor(cli, tmp_path):
    """Runs it with a cache of the test's own, and returns its lines by their labels."""

    def run(device, status=0, name="cuda", **settings):
        own = {f"TILEWRIGHT_EMULATOR_{key}": value for key, value in settings.items()}
        own |= {"TILEWRIGHT_CACHE": str(tmp_path / "cache"), "TILEWRIGHT_EMULATOR_LOG": "log"}
        Path("log").write_text("")
        text = cli("doctor", "--device", name, status=status, **device, **own).stdout
        return {line[:10].strip(): line[10:] for line in text.splitlines()}

    return run


def figures(line):
    return [float(number) for number in re.findall(r"\d+\.\d+", line)]


def test_a_sound_gpu_passes_and_has_ceilings(doctor, gpu):
    report = doctor(gpu)
    assert report["gpu"].startswith("cuda:0 is ")
    assert report["prelude"] == "passed: " + ", ".join(PRIMITIVES)
    assert report["cublas"].startswith("cuBLAS 1")
    rates = figures(report["peak"]) + figures(report["bandwidth"])
    assert len(rates) == 6 and min(rates) > 0


def test_an_old_gpu_is_checked_for_what_it_has(doctor, emulator):
    report = doctor(emulator, ARCHITECTURE="75")
    assert report["prelude"] == "passed: packs, exchange, stream, prefetch"
    assert figures(report["peak"])[2] == 0


# A prefetch has no result that could be wrong.
@pytest.mark.parametrize("name", [name for name in PRIMITIVES if name != "prefetch"])
def test_a_wrong_primitive_is_dropped(doctor, emulator, name):
    dropped = "packs, stream" if name == "packs" else name  # wide streaming stores are packs too
    assert doctor(emulator, BREAK=name)["prelude"].endswith(f"failed the self-check: {dropped}")


def test_primitives_that_do_not_compile_are_dropped(doctor, emulator):
    report = doctor(emulator, REFUSE="prefetch,mma16", BREAK="copy")
    assert report["prelude"].endswith("failed the self-check: copy, prefetch, mma16")


@pytest.mark.parametrize("name", ["load", "store", "barrier"])
def test_a_wrong_essential_is_an_error_and_is_not_remembered(doctor, emulator, name):
    assert "fails the self-check 'plain'" in doctor(emulator, 1, BREAK=name)["prelude"]
    assert not list(Path("cache").glob("*.verdict"))


def test_the_verdict_is_remembered_for_one_model(doctor, emulator):
    first = doctor(emulator, BREAK="mma8")["prelude"]
    assert Path("log").read_text().count("compile") == 2  # the checks, and the probes
    assert doctor(emulator)["prelude"] == first
    assert not re.search("compile|tw_check", Path("log").read_text())
    assert "OFF" not in doctor(emulator, ARCHITECTURE="80")["prelude"]
    for verdict in Path("cache").glob("*.verdict"):
        verdict.write_text(verdict.read_text().replace("dropped 8", "dropped 4"))
    assert "OFF" not in doctor(emulator)["prelude"]


def test_no_gpu_is_a_problem_only_if_one_is_demanded(doctor, emulator):
    assert doctor(emulator, 1, DEVICES="0")["gpu"].startswith("PROBLEM: ")
    assert doctor(emulator, name="auto", DEVICES="0")["gpu"].startswith("none: ")
