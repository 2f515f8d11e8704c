"""Runs the suites. bench/run starts this with the peers and the build in place."""

import argparse
import os
import re
import shlex
import sys
import tempfile
import textwrap

from . import machine
from .cases import LISTS, Case, suite_cases
from .contender import Failure, Worker
from .latency import measure_latency
from .measure import PEERS, Result, measure
from .options import ROOT, SUITES, parse
from .record import Record
from .report import write_report
from .summary import case_line, duration, failed_cases, summary


def _chosen(options: argparse.Namespace, suites: list[str]) -> list[tuple[str, Case]]:
    chosen = []
    for suite in suites:
        if suite in LISTS and not options.cases:
            message = f"{suite} needs --cases DIR, a folder with {LISTS[suite]}"
            if "all" not in options.suites:
                raise ValueError(message)
            print(f"Skipped: {message}")
        elif suite != "latency":
            cases = suite_cases(suite, options.cases or ROOT, options.seed)
            cases = [c for c in cases if re.search(options.only, f"{c.name} {c.type} {c.einsum}")]
            if options.quick:
                cases = [case for case in cases if case.flops < 1.5e11 and case.footprint < 1e9]
                step = max(1, round(len(cases) / max(2, 12 // len(suites))))
                cases = cases[step // 2 :: step]
            chosen += [(suite, case) for case in cases]
    if not chosen and "latency" not in suites:
        raise ValueError(f"no case matches {options.only!r}")
    return chosen


def _start_peers(record: Record) -> list[Worker]:
    peers = []
    for name, path in PEERS.items():
        peer = Worker(name, path)
        try:
            record.peers[name] = peer.call("describe")
            peers.append(peer)
        except Failure as failure:
            record.peers[name] = f"would not run: {failure}"
        print(f"{name}: {record.peers[name]}")
    return peers


def _print_details(result: Result) -> None:
    for way, text in result.schedules.items():
        print(textwrap.indent(text.rstrip(), f"    {way}: "))
    times = {"roofline": result.roofline, **result.own, **result.peers}
    print("    " + ", ".join(f"{name} {duration(seconds)}" for name, seconds in times.items()))


def _run(options: argparse.Namespace) -> Record:
    suites = SUITES if "all" in options.suites else options.suites
    chosen = _chosen(options, suites)
    kept = Record.load(options.json) if options.json and options.json.exists() else Record()
    product = Worker("tilewright", "product.Product")
    ceilings = product.call("ceilings", 1 if options.no_peers else 4)
    record = Record(f"{machine.describe()}; {ceilings}", machine.cache_bytes())
    print(record.machine)
    peers = _start_peers(record) if chosen and not options.no_peers else []
    words = [*options.suites, *["--quick"] * options.quick, *["--cases DIR"] * bool(options.cases)]
    words += ["--only", shlex.quote(options.only)] * bool(options.only)
    command = f"bench/run {' '.join(words)} --budget {options.budget:g} --seed {options.seed}"
    kept.machine, kept.cache_bytes = record.machine, record.cache_bytes
    kept.commands = list(dict.fromkeys([*kept.commands, command]))
    kept.peers |= record.peers
    for suite, case in chosen:
        result = measure(suite, case, product, peers, options.budget)
        print(case_line(result), flush=True)
        if options.verbose:
            _print_details(result)
        record.add(result)
        kept.add(result)
        if options.json:
            kept.save(options.json)
    if "latency" in suites and not options.only:
        record.latency = kept.latency = measure_latency(product)
        if options.json:
            kept.save(options.json)
    return record


def main() -> None:
    options = parse()
    try:
        if options.suites == ["report"]:
            write_report(Record.load(options.json), ROOT / "docs/performance.md")
            return
        with tempfile.TemporaryDirectory() as cache:
            os.environ["TILEWRIGHT_CACHE"] = cache
            record = _run(options)
    except (Failure, OSError, ValueError, re.error) as error:
        sys.exit(f"bench/run: {error}")
    except KeyError as error:
        sys.exit(f"bench/run: a list of cases or the file of results lacks {error}")
    print("\n" + summary(record), end="")
    sys.exit(1 if failed_cases(record) else 0)


if __name__ == "__main__":
    main()
