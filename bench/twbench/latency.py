"""The time from spec to result through each interface, and what one call costs."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import mock

from .cases import Case
from .contender import Failure, Worker
from .data import agrees
from .product import build_folder

CASES = [
    Case("product", "ik,kj->ij", dict.fromkeys("ijk", 64), "f64"),
    Case("triples", "abid,cdjk->abcijk", dict.fromkeys("abcdijk", 6), "f64"),
    Case("permutation", "abcd->dbca", dict.fromkeys("abcd", 17), "f32"),
]


def _in_process(product: Worker, case: Case, python: bool) -> float:
    seconds, values, expected = product.call("first_result", case, python)
    product.stop()
    if not agrees(case, values, expected):
        raise Failure(f"wrong result in {case.name}")
    return float(seconds)


def _command(case: Case, folder: Path) -> float:
    spec = folder / "spec.yaml"
    spec.write_text(case.spec)
    command = [build_folder() / "bin/tilewright", "run", spec, "--random", "--out", folder / "out"]
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        raise Failure(done.stderr)
    return time.perf_counter() - start


def _cold_and_warm(product: Worker, case: Case, interface: str) -> tuple[float, float]:
    """Each run is a new process; only the first finds the cache empty."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, TILEWRIGHT_CACHE=f"{folder}/cache"),
    ):
        cold, *warm = (
            _command(case, Path(folder))
            if interface == "command line"
            else _in_process(product, case, interface == "Python")
            for _ in range(4)
        )
    return cold, statistics.median(warm)


def measure_latency(product: Worker) -> dict[str, dict[str, float]]:
    """Seconds by kind and interface. Cold and warm are the worst over CASES."""
    product.stop()
    figures: dict[str, dict[str, float]] = {"cold": {}, "warm": {}}
    for interface in ("C", "Python", "command line"):
        cold, warm = zip(*(_cold_and_warm(product, case, interface) for case in CASES), strict=True)
        figures["cold"][interface], figures["warm"][interface] = max(cold), max(warm)
    product.call("load", Case("nothing", "i->i", {"i": 1}, "f64"))
    product.call("bind_python")
    ways = {"C": "first", "Python": "python"}
    figures["call"] = {name: product.call("time", way, 0.2) for name, way in ways.items()}
    product.call("unload")
    return figures
