"""Results as text: a line a case, and Markdown tables against the targets."""

import math
import statistics
from collections.abc import Iterable

from .measure import Result
from .options import SUITES
from .record import Record

BANDS = {"under 10 µs": 1e-5, "10 µs to 1 ms": 1e-3, "1 to 100 ms": 0.1, "over 100 ms": math.inf}


def duration(seconds: float) -> str:
    units = (("s", 1), ("ms", 1e-3), ("µs", 1e-6))
    unit, scale = next((unit for unit in units if seconds >= unit[1]), ("ns", 1e-9))
    return f"{seconds / scale:.3g} {unit}"


def _show(value: float, figure: str) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:.2f}×" if figure.endswith("speedup") else f"{value:.0%}"


def case_line(result: Result) -> str:
    case = result.case
    shape = "x".join(str(extent) for _, extent in sorted(case.extents.items()))
    line = f"{case.name:<10} {case.type:<4} {case.einsum + ' ' + shape:<46}"
    if result.own:
        contraction = len(case.inputs) == 2
        amount, unit = (case.flops, "GF/s") if contraction else (sum(case.traffic[:2]), "GB/s")
        line += f" {duration(result.seconds):>8} {amount / result.seconds / 1e9:6.1f} {unit}"
        line += f" roof {result.efficiency:4.0%}"
        if "tuned" in result.own:
            line += f" first {result.first_share:4.0%}"
        if result.peers:
            name, seconds = result.fastest_peer
            line += f" {result.speedup:5.2f}× {name:<7} (roof {result.roofline / seconds:3.0%})"
        line += f" scratch {result.scratch / 1024:.0f}K"
    return line + "".join(f"\n    {name} FAILED: {why}" for name, why in result.failures.items())


def _known(results: Iterable[Result], figure: str) -> list[tuple[float, str]]:
    values = ((getattr(result, figure), result.case.name) for result in results)
    return [(value, name) for value, name in values if not math.isnan(value)]


def _mean(results: Iterable[Result], figure: str) -> float:
    values = [value for value, _ in _known(results, figure)]
    return statistics.geometric_mean(values) if values else math.nan


def _worst(results: Iterable[Result], figure: str) -> str:
    known = _known(results, figure)
    return f"{_show(min(known)[0], figure)} ({min(known)[1]})" if known else "-"


def _table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def _verdict(met: bool) -> str:
    return "yes" if met else "**no**"


def _speed_rows(record: Record) -> list[list[str]]:
    drawn, every = record.of("drawn"), record.of(*SUITES)
    strong = [r for r in drawn if r.roofline / r.fastest_peer[1] > 0.25]
    weak = [r for r in drawn if r.roofline / r.fastest_peer[1] <= 0.25]
    peer, roofline = "the fastest peer", "of roofline"
    targets = [
        ("TCCG contractions", record.of("tccg"), "speedup", 2, peer),
        ("TCCG contractions", record.of("tccg"), "efficiency", 0.6, roofline),
        ("NWChem triples", record.of("triples"), "efficiency", 0.8, roofline),
        ("Drawn contractions, peer below 25% of roofline", weak, "speedup", 3, peer),
        ("Drawn contractions, peer above 25% of roofline", strong, "efficiency", 0.75, roofline),
        ("HPTT permutations", record.of("hptt"), "efficiency", 0.8, "of a copy"),
        ("Drawn permutations", record.of("permutations"), "efficiency", 0.8, "of a copy"),
        ("First-call kernel", every, "first_share", 0.8, "of the tuned one"),
    ]
    rows = []
    for title, results, figure, target, meaning in targets:
        if count := len(_known(results, figure)):
            mean, wanted = _mean(results, figure), f"{_show(target, figure)} {meaning}"
            measured = _show(mean, figure), _worst(results, figure), _verdict(mean >= target)
            rows.append([title, str(count), wanted, *measured])
    if known := _known(every, "speedup"):
        below = sum(value < 0.95 for value, _ in known)
        measured = f"{below} below it", _worst(every, "speedup"), _verdict(not below)
        rows.append(["Every single case", str(len(known)), f"0.95× {peer}", *measured])
    return rows


def _memory_rows(record: Record) -> list[list[str]]:
    def bound(result: Result) -> int:
        sizes = [result.case.size(indices) for indices in result.case.tensors.values()]
        return record.cache_bytes + min(sum(sizes[1:]), sum(sizes) - max(sizes))

    if not (every := record.of(*SUITES)):
        return []
    above = sum(result.scratch > bound(result) for result in every)
    most = max(every, key=lambda result: result.scratch)
    worst = f"{most.scratch / 2**20:.1f} MiB ({most.case.name})"
    wanted = "the caches and the smaller operands"
    return [["Scratch", str(len(every)), wanted, f"{above} above it", worst, _verdict(not above)]]


def _latency_rows(record: Record) -> list[list[str]]:
    titles = {"cold": "Cold cache", "warm": "Warm cache", "call": "One call"}
    rows = []
    for kind, figures in record.latency.items():
        for interface, seconds in figures.items():
            target = {"cold": 0.5, "warm": 2e-3, "call": 50e-9 if interface == "C" else 3e-6}[kind]
            measured = duration(seconds), "", _verdict(seconds <= target)
            rows.append([f"{titles[kind]}, {interface}", "", duration(target), *measured])
    return rows


def targets_table(record: Record) -> str:
    rows = _speed_rows(record) + _latency_rows(record) + _memory_rows(record)
    return _table(["What", "Cases", "Target", "Measured", "Worst case", "Met"], rows)


def bands_table(record: Record) -> str:
    """Each suite whole, then split by the roofline time of its cases."""
    rows = []
    for suite in SUITES:
        bands: dict[str, list[Result]] = {}
        for result in sorted(record.of(suite), key=lambda result: result.roofline):
            band = next(name for name, top in BANDS.items() if result.roofline < top)
            bands.setdefault(band, []).append(result)
        if len(bands) > 1:
            bands = {"all": record.of(suite), **bands}
        for band, results in bands.items():
            figures = "efficiency", "first_share", "python_speedup", "library_speedup", "speedup"
            means = [_show(_mean(results, figure), figure) for figure in figures]
            rows.append([suite, band, str(len(results)), *means, _worst(results, "speedup")])
    header = ["Suite", "Roofline time", "Cases", "Of roofline", "First call"]
    speedups = ["In Python", "Over libraries", "Over all peers", "Worst case"]
    return _table(header + speedups, rows)


def peers_table(record: Record) -> str:
    rows = []
    for name, text in record.peers.items():
        timed = sum(name in result.peers for result in record.results)
        wins = sum(result.fastest_peer[0] == name for result in record.results)
        failed = sum(name in result.failures for result in record.results)
        rows.append([name, text, str(timed), str(wins), str(failed)])
    return _table(["Peer", "Runs", "Cases timed", "Fastest peer on", "Failed on"], rows)


def failed_cases(record: Record) -> list[str]:
    return [result.case.name for result in record.results if not result.own]


def summary(record: Record) -> str:
    tables = [targets_table(record)]
    if failed := failed_cases(record):
        tables.append(f"Tilewright failed on these cases, left out above: {', '.join(failed)}.\n")
    if beaten := [result.case.name for result in record.results if result.efficiency > 1.1]:
        tables.append(
            f"The roofline was measured too low, as these beat it: {', '.join(beaten)}.\n"
        )
    if record.of(*SUITES):
        tables.append(bands_table(record))
    if record.peers:
        tables.append(peers_table(record))
    return "\n".join(tables)
