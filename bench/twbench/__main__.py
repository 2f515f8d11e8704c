"""Runs the suites. bench/run starts this with the peers and the build in place."""

import argparse
import os
import re
import shlex
import sys
import tempfile
import textwrap
import time

from . import machine
from .agenda import CLOSING_SECONDS, Pace, choose, is_long
from .compiling import measure_compiling
from .contender import Failure, Worker, call_all
from .latency import measure_latency
from .measure import GPU_PEERS, GROUP_PEERS, PATIENCE, PRODUCTS, Result, measure
from .options import GROUPS, PAIRS, ROOT, STENCILS, SUITES, parse
from .record import Record
from .report import write_report
from .summary import case_line, duration, failed_cases, summary


def _start_peers(record: Record, paths: dict[str, str]) -> list[Worker]:
    workers = [Worker(name, path, PATIENCE[record.device]) for name, path in paths.items()]
    peers = []
    for peer, answer in zip(workers, call_all(workers, "describe", limit=600), strict=True):
        if isinstance(answer, Failure):
            answer = f"would not run: {' '.join(str(answer).split())[:200]}"
            peer.stop()
        else:
            peers.append(peer)
        record.peers[peer.name] = answer
        print(f"{peer.name}: {answer}", flush=True)
    return peers


def _print_details(result: Result) -> None:
    for way, text in result.schedules.items():
        print(textwrap.indent(text.rstrip(), f"    {way}: "))
    times = {"roofline": result.roofline, **result.own, **result.peers}
    print("    " + ", ".join(f"{name} {duration(seconds)}" for name, seconds in times.items()))


def _command(options: argparse.Namespace) -> str:
    words = [*options.suites, *["--device cuda"] * (options.device == "cuda")]
    words += [*["--quick"] * options.quick, *["--cases DIR"] * bool(options.cases)]
    words += ["--only", shlex.quote(options.only)] * bool(options.only)
    words += [f"--share {options.share:g}"] * (options.share < 1)
    words += [f"--shrink {options.shrink}"] * bool(options.shrink)
    words += [f"--seconds {options.seconds or 0:.0f}"] * bool(options.seconds)
    return f"bench/run {' '.join(words)} --budget {options.budget:g} --seed {options.seed}"


def _earlier_results(options: argparse.Namespace) -> Record:
    if not options.json or not options.json.exists():
        return Record(device=options.device)
    kept = Record.load(options.json)
    if kept.device != options.device:
        raise ValueError(f"{options.json} holds results for the device {kept.device}")
    return kept


def _start(options: argparse.Namespace, suites: set[str]) -> tuple[Record, Worker, list[Worker]]:
    product = Worker("tilewright", PRODUCTS[options.device], PATIENCE[options.device])
    record = Record(device=options.device)
    record.machine = product.call("ceilings", 1 if options.no_peers else 4, limit=600)
    if options.device == "cpu":
        record.machine = f"{machine.describe()}; {record.machine}"
        record.cache_bytes, record.threads = machine.cache_bytes(), machine.thread_count()
    print(record.machine, flush=True)
    paths = GPU_PEERS if not suites or suites - {*STENCILS, *PAIRS} else {}  # they have none
    if options.device == "cpu":
        used = (peers for group, peers in GROUP_PEERS.items() if suites & {*GROUPS[group]})
        paths = {name: path for peers in used for name, path in peers.items()}
    return record, product, [] if options.no_peers else _start_peers(record, paths)


def _run(options: argparse.Namespace) -> Record:
    suites = [
        *dict.fromkeys(suite for name in options.suites for suite in GROUPS.get(name, [name]))
    ]
    closing = [suite for suite in suites if suite in CLOSING_SECONDS and not options.only]
    pace = Pace(options.budget, options.seconds, sum(CLOSING_SECONDS[suite] for suite in closing))
    kept = _earlier_results(options)
    done = {result.case.name for result in kept.of(*SUITES)} if options.resume else set()
    chosen = [(suite, case) for suite, case in choose(options, suites) if case.name not in done]
    record, product, peers = _start(options, {suite for suite, _ in chosen})
    kept.machine, kept.cache_bytes, kept.threads = (
        record.machine,
        record.cache_bytes,
        record.threads,
    )
    kept.commands = list(dict.fromkeys([*kept.commands, _command(options)]))
    kept.peers |= record.peers
    record.unmeasured = kept.unmeasured = [case.name for _, case in chosen]
    for at, (suite, case) in enumerate(chosen):
        start, budget = time.monotonic(), pace.next_budget(len(chosen) - at)
        if budget is None:
            break
        result = measure(suite, case, product, peers, budget, options.device == "cuda")
        if not is_long(case):
            pace.spent(time.monotonic() - start, budget)
        print(case_line(result), flush=True)
        if options.verbose:
            _print_details(result)
            print(f"    took {time.monotonic() - start:.1f} s, {budget:g} of them to tune")
        record.add(result)
        kept.add(result)
        if options.json:
            kept.save(options.json)
    if "latency" in closing:
        record.latency = kept.latency = measure_latency(product, peers, options.device)
    if options.json:
        kept.save(options.json)
    if "compile" in closing and not options.shrink:
        brief = options.quick or bool(options.seconds)
        record.compiling = kept.compiling = measure_compiling(product, brief)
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
