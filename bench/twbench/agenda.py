"""Which cases a run measures, in what order, and how long it tunes each."""

import argparse
import math
import random
import re
import time

from .cases import LISTS, Case, shrunk, suite_cases
from .options import ROOT
from .program import Program
from .suites import KINDS, suite_programs

LEAST_BUDGET = 0.5  # seconds, below which a search hardly starts
CLOSING_SECONDS = {"latency": 15, "compile": 40}  # kept for the suites that come last


def _of_suite(options: argparse.Namespace, suite: str, suite_count: int) -> list[Case | Program]:
    cases: list[Case | Program] = []
    if suite in KINDS:
        cases += suite_programs(suite, options.seed)
    else:
        cases += suite_cases(suite, options.cases or ROOT, options.seed)
    cases = [c for c in cases if re.search(options.only, f"{c.name} {c.type} {c.formula}")]
    if options.shrink:
        cases = [
            shrunk(c, options.shrink) if isinstance(c, Case) else c.shrunk(options.shrink)
            for c in cases
        ]
    if options.quick:
        cases = [case for case in cases if case.flops < 1.5e11 and case.footprint < 1e9] or cases[
            :1
        ]
        step = max(1, round(len(cases) / max(2, 12 // suite_count)))
        cases = cases[step // 2 :: step]
    if options.share < 1 or options.seconds:
        random.Random(f"share {suite} {options.seed}").shuffle(cases)
    return cases[: math.ceil(options.share * len(cases))]


def is_long(case: Case | Program) -> bool:
    return isinstance(case, Program) and case.is_long


def choose(options: argparse.Namespace, suites: list[str]) -> list[tuple[str, Case | Program]]:
    """Under a deadline the suites take turns, so that it cuts each by the same share. Long cases
    come first, so that the others share the time that is really left."""
    chosen = []
    for suite in suites:
        if suite in LISTS and not options.cases:
            message = f"{suite} needs --cases DIR, a folder with {LISTS[suite]}"
            if suite in options.suites:
                raise ValueError(message)
            print(f"Skipped: {message}")
        elif suite not in CLOSING_SECONDS:
            cases = _of_suite(options, suite, len(suites))
            chosen += [(at / len(cases), suite, case) for at, case in enumerate(cases)]
    if not chosen and not CLOSING_SECONDS.keys() & suites:
        raise ValueError(f"no case matches {options.only!r}")
    if options.seconds:
        chosen.sort(key=lambda entry: (not is_long(entry[2]), entry[0]))
    return [(suite, case) for _, suite, case in chosen]


class Pace:
    """Shortens the tuning of each case so that all of them end before a deadline."""

    def __init__(self, budget: float, seconds: float | None, closing: float) -> None:
        self.budget = budget
        seconds = seconds or math.inf
        self.end = time.monotonic() + seconds - min(closing, seconds / 4)
        self.overheads: list[float] = []

    def next_budget(self, cases_left: int) -> float | None:
        """None once another case would not fit."""
        left = self.end - time.monotonic()
        overhead = sum(self.overheads) / max(1, len(self.overheads))
        least = min(self.budget, LEAST_BUDGET)
        if left < overhead + least:
            return None
        return round(max(least, min(self.budget, left / cases_left - overhead)), 2)

    def spent(self, seconds: float, budget: float) -> None:
        self.overheads.append(seconds - budget)
