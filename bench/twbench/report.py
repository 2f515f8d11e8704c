"""Writes a record into docs/performance.md, with its chart."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from .measure import GROUP_PEERS
from .options import GROUPS, SUITES
from .record import Record
from .summary import summary

BEGIN, END = "<!-- bench/run report: begin -->\n", "<!-- bench/run report: end -->\n"
OWN, PEER = "#0b62b8", "#e08a1e"
WIDTH, LEFT, PANEL, PLOT = 760, 50, 130, 90


def _panel(record: Record, suite: str, top: int) -> list[str]:
    """A column a case, by roofline time: our dot and the fastest peer's, as shares of roofline."""
    results = sorted(record.of(suite), key=lambda result: result.roofline)
    full = max(1, *(math.ceil(r.efficiency - 0.1) for r in results if r.case.passes > 1), 1)

    def height(share: float) -> float:
        return round(top + 25 + PLOT * (1 - min(share / full, 1.1)), 1)

    parts = [f'<text x="{LEFT}" y="{top + 12}" font-weight="bold">{suite}</text>']
    for share in (0, full / 2, full):
        y = height(share)
        parts.append(f'<path d="M{LEFT} {y}H{WIDTH - 10}" stroke="#ddd"/>')
        parts.append(f'<text x="{LEFT - 6}" y="{y + 4}" text-anchor="end">{share:.0%}</text>')
    for at, result in enumerate(results):
        x = round(LEFT + (at + 0.5) * (WIDTH - 10 - LEFT) / len(results), 1)
        own = height(result.efficiency)
        if result.peers:
            peer = height(result.roofline / result.fastest_peer[1])
            parts.append(f'<path d="M{x} {own}V{peer}" stroke="#bbb"/>')
            parts.append(
                f'<rect x="{x - 3:g}" y="{peer - 3:g}" width="6" height="6" fill="{PEER}"/>'
            )
        parts.append(f'<circle cx="{x}" cy="{own}" r="3.5" fill="{OWN}"/>')
    return parts


def chart(record: Record) -> str:
    suites = [suite for suite in SUITES if record.of(suite)]
    height = 30 + PANEL * len(suites)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        f'<text x="{LEFT}" y="18">Share of roofline, a column a case, shortest first</text>',
        f'<text x="{WIDTH - 220}" y="18" fill="{OWN}">● Tilewright</text>',
        f'<text x="{WIDTH - 120}" y="18" fill="{PEER}">■ fastest peer</text>',
    ]
    for at, suite in enumerate(suites):
        parts += _panel(record, suite, 30 + at * PANEL)
    return "\n".join([*parts, "</svg>\n"])


def _replace_figures(text: str, record: Record, labels: list[str], page: Path) -> str:
    begin, end = (mark.replace("report", " ".join(["report", *labels])) for mark in (BEGIN, END))
    head, _, rest = text.partition(begin)
    _, found, tail = rest.partition(end)
    if not found:
        raise ValueError(f"{page} lacks the lines {begin.strip()} and {end.strip()}")
    picture = page.with_name("-".join([page.stem, *labels]) + ".svg")
    picture.write_text(chart(record))
    commands = "\n".join(record.commands)
    figures = (
        f"Measured on {record.machine}, with\n\n```sh\n{commands}\n```\n\n"
        f"![Each case's share of roofline, beside its fastest peer's]({picture.name})\n\n"
    )
    return head + begin + figures + summary(record) + end + tail


def _part(record: Record, suites: list[str], peers: Iterable[str]) -> Record:
    return replace(
        record,
        results=[result for result in record.results if result.suite in suites],
        latency=record.latency if "latency" in suites else {},
        compiling=record.compiling if "compile" in suites else {},
        peers={n: text for n, text in record.peers.items() if n in peers or record.device != "cpu"},
    )


def write_report(record: Record, page: Path) -> None:
    """Each group of suites, on the CPU and on a GPU, has figures between lines of its
    own, such as "report cuda programs". Those that the record has nothing for are kept."""
    text, device = page.read_text(), ["cuda"] * (record.device != "cpu")
    for group, peers in GROUP_PEERS.items():
        labels, part = (
            device + [group] * (group != "statements"),
            _part(record, GROUPS[group], peers),
        )
        if part.results or part.latency or part.compiling:
            text = _replace_figures(text, part, labels, page)
    page.write_text(text)
