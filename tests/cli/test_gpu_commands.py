"""The commands with a GPU, and for one that is not there."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

SPEC = """\
sizes: {M: 37, N: 41, K: 43}
tensors:
  A: f64[M, K]
  B: f64[K, N]
  C: f64[M, N]
  t: f64[M, K] temp
  total: f64
  alpha: f64 = 1
kernels:
  product: ['C[i,j] += alpha * A[i,k] * B[k,j]']
  add: ['t[i,k] += A[i,k]', 'total = sum[i,k](t[i,k])']
"""
RUN = ["run", "spec.yaml", "A=a.npy", "B=b.npy", "--kernel", "product"]
EMULATOR = "TILEWRIGHT_EMULATOR_"


@pytest.fixture(autouse=True)
def files(cli):
    Path("spec.yaml").write_text(SPEC)
    random = np.random.default_rng(0)
    np.save("a.npy", random.random((37, 43)))
    np.save("b.npy", np.asfortranarray(random.random((43, 41))))


def fake_library(name, source):
    """The variables that put a library of our own first on the loader's path."""
    Path("fake").mkdir(exist_ok=True)
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", f"fake/{name}"]
    subprocess.run(command, input=source, text=True, check=True)
    return {"LD_LIBRARY_PATH": str(Path("fake").resolve())}


def expect_product(alpha=1):
    np.testing.assert_allclose(np.load("C.npy"), alpha * np.load("a.npy") @ np.load("b.npy"))


@pytest.mark.parametrize("device", ["cuda", "cuda:0", "auto"])
def test_run_on_a_gpu(cli, gpu, device):
    output = cli(*RUN, "alpha=0.5", "--device", device, **gpu).stdout
    assert "product ran on cuda:0 in" in output
    assert f"max {np.load('C.npy').max():.7g}" in output
    expect_product(0.5)


def test_a_device_without_memory_pools(cli, emulator):
    cli(*RUN[:-1], "add", "--device=cuda", **emulator, **{EMULATOR + "POOLS": "0"})
    np.testing.assert_allclose(np.load("total.npy"), np.load("a.npy").sum())


def test_a_warm_start_needs_no_nvrtc(cli, emulator, tmp_path):
    cache = {"TILEWRIGHT_CACHE": str(tmp_path / "cache")}
    broken = fake_library("libnvrtc.so.13", "")
    broken["LD_LIBRARY_PATH"] += ":" + emulator["LD_LIBRARY_PATH"]
    assert "NVRTC lacks" in cli(*RUN, "--device=cuda", status=1, **broken, **cache).stderr
    assert "cuda" not in cli(*RUN, "--device=auto", **broken, **cache).stdout
    cli(*RUN, "--device=cuda", **emulator, **cache)
    cli(*RUN, "alpha=3", "--device=cuda", **broken, **cache)
    expect_product(3)


@pytest.mark.parametrize(
    ("setting", "value", "words"),
    [
        ("DEVICES", "0", "finds no GPU"),
        ("ARCHITECTURE", "70", "GPU 0 is an sm_70; sm_75 or later is needed"),
    ],
)
def test_an_unusable_gpu_is_an_error_unless_auto(cli, emulator, setting, value, words):
    environment = emulator | {EMULATOR + setting: value}
    assert words in cli(*RUN, "--device=cuda", status=1, **environment).stderr
    assert not Path("C.npy").exists()
    assert "product ran in" in cli(*RUN, "--device=auto", **environment).stdout


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (None, "driver lacks cuInit; one for CUDA 12 or later"),
        (3, "after a fork"),
        (34, "is the toolkit's stub"),
        (803, "cannot start the NVIDIA driver: unknown error (CUDA error, 803)"),
    ],
)
def test_a_driver_that_does_not_start(cli, result, words):
    table = (Path(__file__).parents[2] / "runtime/gpu/driver.c").read_text()
    names = re.findall(r"SYMBOL\(([A-Z]\w+)\)", table) if result else []
    source = "".join(f"int cu{name}(void) {{ return {result}; }}\n" for name in names)
    driver = fake_library("libcuda.so.1", source)
    assert words in cli(*RUN, "--device=cuda", status=1, **driver).stderr


def test_no_driver(cli):
    Path("libcuda.so.1").write_text("A file that does not load hides any other.")
    failure = cli(*RUN, "--device=cuda", status=1, LD_LIBRARY_PATH=str(Path.cwd())).stderr
    assert "there is no NVIDIA driver" in failure


def test_too_little_device_memory(cli, emulator):
    small = emulator | {EMULATOR + "MEMORY": str(64 << 20)}
    words = ["run", "spec.yaml", "--kernel=product", "M=4096", "N=4096", "K=1", "--random"]
    failure = cli(*words, "--device=cuda", status=1, **small).stderr
    assert "out of device memory: C needs 134217728 bytes" in failure


def test_memory_caps_the_temporaries(cli, gpu):
    failure = cli(*RUN[:-1], "add", "--device=cuda", "--memory=1K", status=1, **gpu).stderr
    assert "memory is capped at 1024" in failure


def test_a_kernel_that_fails_writes_no_output(cli, emulator):
    dying = emulator | {EMULATOR + "KILL": "tw_main"}
    failure = cli(*RUN, "--device=cuda", status=1, **dying).stderr
    assert "cannot finish the work on the GPU" in failure
    assert not Path("C.npy").exists()


def test_explain_names_the_device(cli, gpu):
    assert "\ndevice: cuda:0, " in cli("explain", "spec.yaml", "--device=cuda", **gpu).stdout


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("target", ["sm_75", "sm_90", "sm_120"])
def test_explain_needs_no_gpu(cli, target, device):
    text = cli("explain", "spec.yaml", "--target", target, "--device", device).stdout
    assert f"kernel 0 for {target} writes C" in text
    assert re.search(r"launch: +tw_main, grid \d+, block \d+, \d+ bytes of shared memory", text)


def test_an_unknown_target_lists_the_gpus(cli):
    assert "a GPU: sm_75, sm_80" in cli("explain", "spec.yaml", "--target=sm_1", status=1).stderr


@pytest.mark.parametrize("words", [["--kernel=product"], ["--kernel=add"]])
def test_emitted_files_compile_with_their_own_instructions(cli, words):
    sizes = ["M=4096", "N=4096", "K=4096"]
    paths = cli("emit", "spec.yaml", *words, *sizes, "--target=sm_90", "--out=out").stdout.split()
    assert all(path.endswith(".cu") for path in paths)
    source = Path(paths[-1]).read_text()
    calls = re.findall(r"^//     (.*;)$", source, re.MULTILINE)
    launches = re.findall(r"^//     (tw_\w+)<<<\d+, \d+, \d+>>>\((.*)\);$", source, re.MULTILINE)
    assert [name for name, _ in launches] == re.findall(r"^TW_KERNEL\(.*?\) (\w+)", source, re.M)
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if not nvcc:
        pytest.skip("needs nvcc")
    names = {name for _, arguments in launches for name in arguments.split(", ")}
    parameters = ", ".join(f"double *{name}" for name in names)
    Path("whole.cu").write_text(f"{source}\nvoid run({parameters}) {{ {' '.join(calls)} }}\n")
    subprocess.run([nvcc, "-arch=sm_90", "-c", "whole.cu"], check=True)


def test_a_cap_does_not_slice_what_is_on_chip(cli):
    Path("batch.yaml").write_text(
        "tensors: {B: 'f64[8, 8]', u: 'f64[20000, 8, 8, 8]', v: 'f64[20000, 8, 8, 8]'}\n"
        "equations: ['v[e,a,b,c] = B[a,i] * B[b,j] * B[c,k] * u[e,i,j,k]']\n"
    )
    said = cli("explain", "batch.yaml", "--target=sm_90", "--memory=1K").stdout
    assert "\non chip: product" in said
    assert "sliced" not in said
