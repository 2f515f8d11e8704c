"""Points the tests at a build, and gives them a cache of their own.

TILEWRIGHT_BUILD names the build folder (default: build). TILEWRIGHT_TEST_PACKAGE names a folder
that holds an installed package, to test instead of the build's. With TILEWRIGHT_TEST_ON_GPU=1,
the tests that need a GPU use this machine's instead of the emulator.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TILEWRIGHT_BUILD", ROOT / "build")).resolve()
PACKAGE = os.environ.get("TILEWRIGHT_TEST_PACKAGE", str(BUILD / "python"))
sys.path.insert(0, PACKAGE)
ON_GPU = os.environ.get("TILEWRIGHT_TEST_ON_GPU", "0") != "0"

# Of tests/cli, these are slow under sanitizers, and reach little there that the others do not.
UNSANITIZED = {"test_gpu_tune", "test_gpu_machine", "test_ccsd", "test_fluids"}


def pytest_configure(config):
    config.addinivalue_line("markers", "sanitized: a quick run takes it in the sanitized build")


def pytest_itemcollected(item):
    if item.path.parent.name == "cli" and item.path.stem not in UNSANITIZED:
        item.add_marker("sanitized")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILEWRIGHT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("PYTHONPATH", PACKAGE)
        yield


@pytest.fixture
def build():
    return BUILD


@pytest.fixture
def emulator():
    """The variables that give a child process the emulated GPU."""
    if ON_GPU:
        pytest.skip("needs the emulator")
    return {"LD_LIBRARY_PATH": str(BUILD / "emulator")}


@pytest.fixture
def gpu(request):
    """The variables that give a child process a GPU, emulated or real."""
    return {} if ON_GPU else request.getfixturevalue("emulator")


@pytest.fixture
def nvrtc():
    """The variables that give a child process the real NVRTC that CMake found."""
    cache = (BUILD / "CMakeCache.txt").read_text()
    folder = re.findall(r"^TW_NVRTC_FOLDER:\w+=(.*)$", cache, re.MULTILINE)[0]
    return {"LD_LIBRARY_PATH": folder}


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command in an empty current folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0, **environment):
        # A sanitizer's report must not pass for the exit status of bad input.
        sanitizers = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}
        done = subprocess.run(
            [BUILD / "bin/tilewright", *words],
            capture_output=True,
            text=True,
            errors="replace",
            env=os.environ | sanitizers | environment,
            timeout=120,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
