"""Results as text: a line a case, and Markdown tables against the targets."""

import math
import statistics
from collections.abc import Iterable

from .cases import Case
from .compiling import COPIES
from .grids import Stencil
from .measure import Result
from .options import PAIRS, PROGRAMS, STATEMENTS, STENCILS, SUITES
from .pairs import Pairs
from .record import Record

BANDS = {"under 10 µs": 1e-5, "10 µs to 1 ms": 1e-3, "1 to 100 ms": 0.1, "over 100 ms": math.inf}
HEADER = ["What", "Cases", "Target", "Measured", "Worst case", "Met"]
SHARES = {"Of roofline": "efficiency", "First call": "first_share"}
MOST_CUBES = 6  # what "a few" V³ are taken to be
PEER, ROOFLINE = "the fastest peer", "of roofline"

# A title, its results, the figure, its least mean if it has one, and what it is relative to.
Target = tuple[str, list[Result], str, float | None, str]


def duration(seconds: float) -> str:
    units = (("s", 1), ("ms", 1e-3), ("µs", 1e-6))
    unit, scale = next((unit for unit in units if seconds >= unit[1]), ("ns", 1e-9))
    return f"{seconds / scale:.3g} {unit}"


def _show(value: float, figure: str) -> str:
    if math.isnan(value):
        return "-"
    if figure == "teraflops":
        return f"{value:.3g}"
    return f"{value:.2f}×" if figure.endswith("speedup") else f"{value:.0%}"


def case_line(result: Result) -> str:
    case = result.case
    shape = "x".join(str(extent) for _, extent in sorted(case.extents.items()))
    text = (
        f"{case.formula} {shape}" if len(case.extents) < 24 else f"{len(case.shapes) - 1} operands"
    )
    text += f" {case.edges}" if isinstance(case, Stencil) else ""
    line = f"{case.name:<14} {case.type:<4} {text:<43}"
    if result.own:
        moved = case.passes * sum(case.traffic[:2])
        contraction = len(case.inputs) == 2 if isinstance(case, Case) else case.flops > moved
        amount, unit = (case.flops, "GF/s") if contraction else (moved, "GB/s")
        line += f" {duration(result.seconds):>8} {amount / result.seconds / 1e9:6.1f} {unit}"
        line += f" roof {result.efficiency:4.0%}"
        if "tuned" in result.own:
            line += f" first {result.first_share:4.0%}"
        if result.peers:
            name, seconds = result.fastest_peer
            line += f" {result.speedup:5.2f}× {name:<7} (roof {result.roofline / seconds:3.0%})"
        if not math.isnan(result.copy):
            line += f" copy {result.copy_share:4.0%}"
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


def table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def verdict(met: bool) -> str:
    return "yes" if met else "**no**"


def _gpu_targets(record: Record) -> list[Target]:
    copy = "of a device copy"
    return [
        ("TCCG contractions", record.of("tccg"), "speedup", 1.5, PEER),
        ("TCCG contractions", record.of("tccg"), "efficiency", 0.6, ROOFLINE),
        ("NWChem triples", record.of("triples"), "efficiency", 0.8, ROOFLINE),
        ("HPTT permutations", record.of("hptt"), "copy_share", 0.85, copy),
        ("Drawn permutations", record.of("permutations"), "copy_share", 0.85, copy),
        ("Drawn contractions", record.of("drawn"), "speedup", None, f"over {PEER}"),
        ("Reductions", record.of("reductions"), "speedup", None, f"over {PEER}"),
        ("Matrix products", record.of("gemm"), "speedup", None, f"over {PEER}"),
        ("First-call kernel", record.of(*STATEMENTS), "first_share", None, "of the tuned one"),
    ]


def _cpu_targets(record: Record) -> list[Target]:
    drawn, every = record.of("drawn"), record.of(*STATEMENTS)
    strong = [r for r in drawn if r.roofline / r.fastest_peer[1] > 0.25]
    weak = [r for r in drawn if r.roofline / r.fastest_peer[1] <= 0.25]
    return [
        ("TCCG contractions", record.of("tccg"), "speedup", 2, PEER),
        ("TCCG contractions", record.of("tccg"), "efficiency", 0.6, ROOFLINE),
        ("NWChem triples", record.of("triples"), "efficiency", 0.8, ROOFLINE),
        ("Drawn contractions, peer below 25% of roofline", weak, "speedup", 3, PEER),
        ("Drawn contractions, peer above 25% of roofline", strong, "efficiency", 0.75, ROOFLINE),
        ("HPTT permutations", record.of("hptt"), "efficiency", 0.8, "of a copy"),
        ("Drawn permutations", record.of("permutations"), "efficiency", 0.8, "of a copy"),
        ("First-call kernel", every, "first_share", 0.8, "of the tuned one"),
    ]


def _program_targets(record: Record) -> list[Target]:
    """The peers of networks are all called from Python, so Tilewright is too."""
    products = [r for r in record.of("fortran") if "K" in r.case.extents]
    passes = [r for r in record.of("fortran") if r not in products]
    first: Target = (
        "First-call plan",
        record.of(*PROGRAMS),
        "first_share",
        None,
        "of the tuned one",
    )
    if record.device != "cpu":
        return [
            ("(T)", record.of("ccsd-t"), "teraflops", 20, "TFLOP/s"),
            ("(T)", record.of("ccsd-t"), "speedup", None, f"over {PEER}"),
            ("CCSD iteration", record.of("ccsd"), "teraflops", None, "TFLOP/s"),
            ("Fused triples energy", record.of("fused"), "teraflops", 20, "TFLOP/s"),
            ("Networks", record.of("networks"), "efficiency", None, ROOFLINE),
            ("Networks", record.of("networks"), "speedup", None, f"over {PEER}"),
            ("Fortran patterns", record.of("fortran"), "efficiency", None, ROOFLINE),
            ("Fortran patterns but matmul", passes, "speedup", None, f"over {PEER}"),
            first,
        ]
    return [
        ("(T)", record.of("ccsd-t"), "speedup", 2.5, "PySCF"),
        ("CCSD iteration", record.of("ccsd"), "speedup", 2, "PySCF"),
        ("Fused triples energy", record.of("fused"), "efficiency", 0.7, "of FMA peak"),
        ("Networks", record.of("networks"), "python_speedup", 2.5, PEER),
        ("Fortran patterns", record.of("fortran"), "efficiency", 0.8, ROOFLINE),
        ("Fortran patterns but matmul", passes, "speedup", 2, PEER),
        first,
    ]


def _large(results: list[Result]) -> list[Result]:
    """Those drawn to lie well beyond the last cache."""
    return [result for result in results if result.case.name.endswith("_l")]


def _stencil_targets(record: Record) -> list[Target]:
    sweeps, steps, su3, dslash = map(record.of, ("sweeps", "steps", "su3", "dslash"))
    one, first = "of the one-sweep roofline", "of the tuned one"
    rows: list[Target] = [
        ("One sweep", sweeps, "efficiency", 0.85, ROOFLINE),
        ("One sweep, large grids", _large(sweeps), "efficiency", 0.85, ROOFLINE),
        ("Many steps", steps, "speedup", 2.5, PEER),
        ("Many steps, large grids", _large(steps), "speedup", 2.5, PEER),
        ("Many steps, large grids", _large(steps), "efficiency", 1.5, one),
        ("Acoustic waves", record.of("waves"), "speedup", 1.5, PEER),
        ("Lattice Boltzmann", record.of("boltzmann"), "speedup", 1.5, PEER),
        ("Euler with WENO5", record.of("euler"), "speedup", 2, PEER),
        ("SU(3)×SU(3)", su3, "efficiency", 0.9, ROOFLINE),
        ("Wilson Dslash", dslash, "efficiency", 0.75, ROOFLINE),
        ("Wilson Dslash", dslash, "speedup", 3, "the plain loop"),
    ]
    if record.device != "cpu":  # where a small grid times little but a launch
        rows = [
            ("One sweep, large grids", _large(sweeps), "efficiency", 0.85, ROOFLINE),
            ("Many steps, large grids", _large(steps), "efficiency", None, one),
            ("Acoustic waves, large grid", _large(record.of("waves")), "efficiency", None, one),
            ("Lattice Boltzmann, large", _large(record.of("boltzmann")), "efficiency", None, one),
            ("Euler with WENO5, large", _large(record.of("euler")), "teraflops", None, "TFLOP/s"),
            ("SU(3)×SU(3), large lattices", _large(su3), "efficiency", 0.85, ROOFLINE),
            ("Wilson Dslash, large lattices", _large(dslash), "efficiency", 0.75, ROOFLINE),
        ]
    return [*rows, ("First-call stencil", record.of(*STENCILS), "first_share", None, first)]


def _pair_targets(record: Record) -> list[Target]:
    loop = "the plain loop"
    rows: list[Target] = [
        ("Gravity", record.of("gravity"), "speedup", 2, PEER),
        ("Other pair formulas", record.of("formulas"), "speedup", 2, PEER),
        ("r²", record.of("linkage"), "plink_speedup", 10, "PLINK 1.9"),
        ("Kirchhoff migration", record.of("kirchhoff"), "loop_speedup", 1.5, loop),
        ("Peptide search", record.of("peptides"), "loop_speedup", 1.5, loop),
    ]
    if record.device != "cpu":  # where a thousand bodies do not fill it
        large = [r for r in record.of("gravity") if r.case.extents["N"] > 5e4]
        rows = [("Gravity, 10⁵ bodies", large, "efficiency", 0.6, "of FMA peak")]
    return [
        *rows,
        ("First call on pairs", record.of(*PAIRS), "first_share", None, "of the tuned one"),
    ]


def _near_field_rows(record: Record) -> list[list[str]]:
    """A pair counts the same flops in both cases of a type."""
    rates = {result.case.name: result.teraflops for result in record.of("near-field")}
    dense = {name: rates.get(name.replace("near", "dense")) for name in rates if "near" in name}
    shares = [(rates[name] / rate, name) for name, rate in dense.items() if rate]
    if not shares:
        return []
    mean, worst = statistics.geometric_mean(share for share, _ in shares), min(shares)
    measured = f"{mean:.0%}", f"{worst[0]:.0%} ({worst[1]})", verdict(mean >= 0.7)
    return [["FMM near field", str(len(shares)), "70% of our dense rate", *measured]]


def _speed_rows(record: Record) -> list[list[str]]:
    rows, every = [], record.of(*SUITES)
    targets = _cpu_targets(record) if record.device == "cpu" else _gpu_targets(record)
    targets += _program_targets(record) + _stencil_targets(record) + _pair_targets(record)
    for title, results, figure, target, meaning in targets:
        if count := len(_known(results, figure)):
            mean = _mean(results, figure)
            wanted = f"{_show(target, figure)} {meaning}" if target else f"none; {meaning}"
            met = verdict(mean >= target) if target else ""
            rows.append(
                [title, str(count), wanted, _show(mean, figure), _worst(results, figure), met]
            )
    if known := _known(every, "speedup"):
        below = sum(value < 0.95 for value, _ in known)
        measured = f"{below} below it", _worst(every, "speedup"), verdict(not below)
        rows.append(["Every single case", str(len(known)), f"0.95× {PEER}", *measured])
    return rows


def _memory_rows(record: Record) -> list[list[str]]:
    def bound(result: Result) -> int:
        assert isinstance(result.case, Case)
        sizes = [result.case.size(indices) for indices in result.case.tensors.values()]
        return record.cache_bytes + min(sum(sizes[1:]), sum(sizes) - max(sizes))

    if record.device != "cpu" or not (every := record.of(*STATEMENTS)):
        return []
    above = sum(result.scratch > bound(result) for result in every)
    most = max(every, key=lambda result: result.scratch)
    worst = f"{most.scratch / 2**20:.1f} MiB ({most.case.name})"
    wanted = "the caches and the smaller operands"
    return [["Scratch", str(len(every)), wanted, f"{above} above it", worst, verdict(not above)]]


def _extra_memory_rows(record: Record) -> list[list[str]]:
    """All that a plan allocates, in arrays of the size that its method is built from."""
    rows = []
    for title, suite, axes, unit, most in (
        ("Extra memory of (T)", "ccsd-t", "VVV", "V³ a thread", MOST_CUBES),
        ("Extra memory of CCSD", "ccsd", "OOVV", "O²V²", None),
    ):
        if record.device == "cpu" and (results := record.of(suite)):
            each = 8 * (record.threads if most else 1)
            count, worst = max(
                ((r.scratch / each / math.prod(r.case.shape(axes)), r) for r in results),
                key=lambda pair: pair[0],
            )
            wanted, met = (
                (f"{most} {unit}", verdict(count <= most)) if most else (f"none; {unit}", "")
            )
            where = f"{worst.scratch / 2**20:.0f} MiB ({worst.case.name})"
            rows.append([title, str(len(results)), wanted, f"{count:.1f} at most", where, met])
    return rows


def _field_memory_rows(record: Record) -> list[list[str]]:
    """Tiles are left out of the verdict as far as the caches hold them, but not of the figure."""
    updated = [(r, r.case.updated_bytes) for r in record.results if isinstance(r.case, Stencil)]
    loops = [(result, size) for result, size in updated if result.own and result.case.passes > 1]
    if not loops:
        return []
    caches = record.cache_bytes or 2**20  # a GPU's are not recorded, and are larger
    above = sum(result.scratch > size + caches for result, size in loops)
    copies, name = max((result.scratch / size, result.case.name) for result, size in loops)
    wanted, worst = "a copy of each updated field, and the caches", f"{copies:.2f} copies ({name})"
    return [
        ["Extra memory", str(len(loops)), wanted, f"{above} above it", worst, verdict(not above)]
    ]


def _compiling_rows(record: Record) -> list[list[str]]:
    rows, once, long = [], record.compiling.get("1"), record.compiling.get(str(COPIES))
    if once:
        rows.append(
            ["Compiling the CCSD spec", "", "10 s", duration(once), "", verdict(once <= 10)]
        )
    if once and long:
        wanted, measured = f"{1.2 * COPIES:g}× that at most", f"{long / once:.1f}×"
        met = verdict(long <= 1.2 * COPIES * once)
        rows.append([f"A spec {COPIES} times as long", "", wanted, measured, duration(long), met])
    return rows


def _latency_rows(record: Record) -> list[list[str]]:
    titles = {"cold": "Cold cache", "warm": "Warm cache", "call": "One call"}
    rows = []
    for kind, figures in record.latency.items():
        for interface, seconds in figures.items():
            target = {"cold": 0.5, "warm": 2e-3, "call": 50e-9 if interface == "C" else 3e-6}[kind]
            wanted, met = duration(target), verdict(seconds <= target)
            if record.device != "cpu":
                wanted, met = "none", ""
            rows.append([f"{titles[kind]}, {interface}", "", wanted, duration(seconds), "", met])
    return rows


def target_rows(record: Record) -> list[list[str]]:
    times = _speed_rows, _near_field_rows, _latency_rows, _compiling_rows
    memory = _memory_rows, _extra_memory_rows, _field_memory_rows
    return [row for part in (*times, *memory) for row in part(record)]


def bands_table(record: Record) -> str:
    """Each suite whole, then split by the roofline time of its cases."""
    rows, figures = [], dict(SHARES)
    if record.device == "cpu":
        figures |= {"In Python": "python_speedup", "Over libraries": "library_speedup"}
    figures["Over all peers"] = "speedup"
    for suite in STATEMENTS + PROGRAMS:
        bands: dict[str, list[Result]] = {}
        for result in sorted(record.of(suite), key=lambda result: result.roofline):
            band = next(name for name, top in BANDS.items() if result.roofline < top)
            bands.setdefault(band, []).append(result)
        if len(bands) > 1:
            bands = {"all": record.of(suite), **bands}
        for band, results in bands.items():
            means = [_show(_mean(results, figure), figure) for figure in figures.values()]
            rows.append([suite, band, str(len(results)), *means, _worst(results, "speedup")])
    return table(["Suite", "Roofline time", "Cases", *figures, "Worst case"], rows)


def chemistry_table(results: list[Result]) -> str:
    """These suites have few cases, so each is shown."""
    rows = []
    for result in results:
        times = result.own["first"], result.seconds, result.fastest_peer[1]
        rows.append([result.case.name, *map(str, result.case.shape("OV"))])
        rows[-1] += ["-" if math.isnan(seconds) else duration(seconds) for seconds in times]
        rows[-1] += [f"{result.teraflops * 1e3:.0f}", f"{result.scratch / 2**20:.1f}"]
    return table(
        ["Case", "O", "V", "First call", "Tuned", "Fastest peer", "GFLOP/s", "Extra MiB"], rows
    )


def cases_table(results: list[Result]) -> str:
    """Of stencils or of pairs, whose cases are all different problems."""
    rows, peers = [], list(dict.fromkeys(name for result in results for name in result.peers))
    for result in sorted(results, key=lambda result: SUITES.index(result.suite)):
        case, seconds = result.case, result.seconds
        rows.append([case.name, case.type, "×".join(map(str, case.extents.values()))])
        rows[-1].append(duration(seconds))
        rows[-1] += [f"{case.pairs / seconds / 1e9:.3g}"] if isinstance(case, Pairs) else []
        rows[-1] += [_show(getattr(result, figure), figure) for figure in SHARES.values()]
        rows[-1] += [_show(result.peers.get(name, math.nan) / seconds, "speedup") for name in peers]
        rows[-1].append(f"{result.scratch / 2**20:.1f}")
    over = [f"Over {name}" for name in peers]
    first = ["Sizes", "Time", "Gpairs/s"] if results[0].suite in PAIRS else ["Grid", "Time"]
    return table(["Case", "Type", *first, *SHARES, *over, "Extra MiB"], rows)


def peers_table(record: Record) -> str:
    rows = []
    for name, text in record.peers.items():
        timed = sum(name in result.peers for result in record.results)
        wins = sum(result.fastest_peer[0] == name for result in record.results)
        failed = sum(name in result.failures for result in record.results)
        rows.append([name, text, str(timed), str(wins), str(failed)])
    return table(["Peer", "Runs", "Cases timed", "Fastest peer on", "Failed on"], rows)


def failed_cases(record: Record) -> list[str]:
    return [result.case.name for result in record.results if not result.own]


def remarks(record: Record) -> list[str]:
    """What the figures leave out, or may have wrong."""
    lines = []
    if failed := failed_cases(record):
        lines.append(f"Tilewright failed on these cases, left out above: {', '.join(failed)}.\n")
    if record.unmeasured:
        lines.append(f"Time ran out before {len(record.unmeasured)} of the cases chosen.\n")
    if beaten := [r.case.name for r in record.results if r.efficiency > 1.1 * r.case.passes]:
        cause = "was measured too low" if record.device == "cpu" else "leaves out the GPU's cache"
        lines.append(f"The roofline {cause}, as these beat it: {', '.join(beaten)}.\n")
    return lines


def summary(record: Record) -> str:
    tables = [table(HEADER, target_rows(record)), *remarks(record)]
    if record.of(*STATEMENTS, *PROGRAMS):
        tables.append(bands_table(record))
    if chemistry := record.of("ccsd-t", "ccsd", "fused"):
        tables.append(chemistry_table(chemistry))
    tables += [cases_table(cases) for group in (STENCILS, PAIRS) if (cases := record.of(*group))]
    if record.peers:
        tables.append(peers_table(record))
    return "\n".join(tables)
