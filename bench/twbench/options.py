"""The command line. It needs only the standard library, as it is read before the peers exist."""

import argparse
import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STORE = "TWBENCH_STORE"  # the variable that names the folder of store.py
STATEMENTS = ["tccg", "triples", "drawn", "hptt", "permutations", "reductions", "gemm", "latency"]
PROGRAMS = ["ccsd-t", "ccsd", "fused", "networks", "fortran", "compile"]
STENCILS = ["sweeps", "steps", "waves", "boltzmann", "euler", "su3", "dslash"]
PAIRS = ["gravity", "formulas", "near-field", "linkage", "kirchhoff", "peptides"]
SUITES = STATEMENTS + PROGRAMS + STENCILS + PAIRS
GROUPS = {"statements": STATEMENTS, "programs": PROGRAMS, "stencils": STENCILS}
GROUPS |= {"pairs": PAIRS, "all": SUITES}


def environment(build: Path) -> dict[str, str]:
    """What twbench is started with."""
    # The first two protect old builds of OpenBLAS, and would hold a current one back. The others
    # would let cuBLAS compute in another precision.
    unset = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
    path = os.pathsep.join([str(ROOT / "bench"), str(build / "python")])
    return kept | {"TILEWRIGHT_BUILD": str(build), "PYTHONPATH": path}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run", description="Times Tilewright beside its peers and the roofline."
    )
    add = parser.add_argument
    add(
        "suites",
        nargs="+",
        choices=[*SUITES, *GROUPS, "report"],
        metavar="SUITE",
        help=f"{', '.join([*SUITES, *GROUPS])}; or report, to put --json into docs/performance.md",
    )
    add("--device", choices=["cpu", "cuda"], default="cpu", help="cuda is the first visible GPU")
    add("--quick", action="store_true", help="a few cases of each suite, tuned briefly")
    add("--cases", type=Path, metavar="DIR", help="the folder with the published lists")
    add("--budget", type=float, metavar="S", help="seconds of tuning a case (10; 0 for none)")
    add("--seed", type=int, default=1, metavar="N", help="for the drawn cases")
    add("--only", default="", metavar="PATTERN", help="a regular expression for name or formula")
    add("--share", type=float, default=1, metavar="F", help="a seeded sample of each suite")
    add("--seconds", type=float, metavar="S", help="tune less, then skip cases, to end by then")
    add("--shrink", type=int, metavar="N", help="cut each case to N points, for a rehearsal")
    add("--resume", action="store_true", help="skip the cases that --json already holds")
    add("--no-peers", action="store_true", help="time only Tilewright and the roofline")
    add("--json", type=Path, metavar="FILE", help="results; measuring a case again replaces it")
    add("-v", "--verbose", action="store_true", help="print schedules and every peer's time")
    for name, text in (
        ("peers", "a virtual environment with bench/requirements*.txt (made in build/)"),
        ("build", "a finished build to use as it is (made in build/benchmark)"),
    ):
        variable = f"TILEWRIGHT_{name.upper()}"
        default = os.environ.get(variable)
        add(f"--{name}", type=Path, metavar="DIR", default=default, help=f"or ${variable}: {text}")
    options = parser.parse_args()
    if options.budget is None:
        options.budget = 1.0 if options.quick else 10.0
    if not 0 <= options.budget <= 3600:
        parser.error(f"--budget must be from 0 to 3600 seconds, not {options.budget}")
    if not 0 < options.share <= 1:
        parser.error(f"--share must be above 0 and at most 1, not {options.share}")
    for name in ("seconds", "shrink"):
        if (value := getattr(options, name)) is not None and not value > 0:
            parser.error(f"--{name} must be positive, not {value}")
    if "report" in options.suites and (len(options.suites) > 1 or not options.json):
        parser.error("report stands alone, and needs --json FILE")
    return options
