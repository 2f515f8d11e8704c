"""The benchmark and the demo count, check and report rightly. Nothing here depends on a time."""

import math
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
if sys.version_info < (3, 10):
    pytest.skip("the benchmark needs Python 3.10", allow_module_level=True)
sys.path.insert(0, str(ROOT / "bench"))

from twbench import (  # noqa: E402
    blocked,
    cases,
    compiled,
    data,
    measure,
    options,
    peers,
    record,
    report,
    store,
    suites,
    summary,
)

EXTENTS = {"a": 3, "b": 5, "c": 4, "d": 7, "e": 2}
SMALL = [
    cases.Case("batched", "ebda,cde->acbe", EXTENTS, "c64"),
    cases.Case("update", "ad,bdc->bac", EXTENTS, "f64", -1),
    cases.Case("permutation", "abc->cab", EXTENTS, "f32"),
    cases.Case("total", "ab->", EXTENTS, "c128"),
]


def test_drawn_contractions_follow_their_definition():
    drawn = cases.suite_cases("drawn", ROOT, 7)
    assert drawn == cases.suite_cases("drawn", ROOT, 7) != cases.suite_cases("drawn", ROOT, 8)
    assert sorted(case.type for case in drawn) == sorted(cases.TYPES * 12)
    assert {len(indices) for case in drawn for indices in case.tensors.values()} == {2, 3, 4, 5, 6}
    for at, case in enumerate(drawn):
        assert math.log10(case.flops) == pytest.approx(3 + 7 * (at + 0.5) / 48, abs=0.18)


def test_work_is_counted_by_hand_figures():
    assert [case.flops for case in SMALL] == [8 * 840, 2 * 420, 0, 4 * 15]
    assert SMALL[1].traffic == (8 * (21 + 140 + 60), 8 * 60, 8 * 60)


@pytest.mark.parametrize("case", SMALL, ids=lambda case: case.name)
@pytest.mark.parametrize("peer", [peers.Numpy, compiled.Loops])
def test_check_passes_each_way_of_a_peer_and_no_spoilt_result(peer, case):
    arrays = data.Data(case)
    expected = arrays.expected()
    for repeat in peer().prepare(arrays).values():
        arrays.reset()
        assert not data.agrees(case, arrays.sample(), expected)
        repeat(1)
        assert data.agrees(case, arrays.sample(), expected)
        arrays.output.reshape(-1)[-1] += 1e-3
        assert not data.agrees(case, arrays.sample(), expected)


def test_check_finds_any_unwritten_element():
    arrays = data.Data(cases.Case("copy", "ab->ab", {"a": 300, "b": 300}, "f32"))
    arrays.output[...] = arrays.inputs[0]
    arrays.output.reshape(-1)[min(set(range(9000)) - set(arrays.positions))] = np.nan
    assert not data.agrees(arrays.case, arrays.sample(), arrays.expected())


def test_report_takes_geometric_means_and_keeps_the_rest_of_the_page(tmp_path):
    results = [
        measure.Result("tccg", SMALL[0], 1, {"first": 4, "tuned": 2}, {"numpy": 16, "tblis": 18}),
        measure.Result("tccg", SMALL[1], 1, {"first": 8, "tuned": 8}, {"tblis": 4}),
        measure.Result("tccg", SMALL[2], failures={"tilewright": "wrong result"}),
    ]
    record.Record(results=results).save(tmp_path / "results.json")
    page = tmp_path / "page.md"
    page.write_text(f"before\n{report.BEGIN}stale\n{report.END}after\n")
    report.write_report(record.Record.load(tmp_path / "results.json"), page)
    text = " ".join(page.read_text().split())
    assert text.startswith("before") and text.endswith("after") and "stale" not in text
    assert "| 2.00× | 0.50× (update) |" in text
    assert "| 25% | 12% (update) | **no** |" in text
    assert "left out above: permutation." in text
    assert len(ElementTree.parse(tmp_path / "page.svg").findall("{*}circle")) == 2
    assert "tilewright FAILED: wrong result" in summary.case_line(results[2])


STENCILS = {c.name: (s, c) for s in options.STENCILS for c in suites.suite_programs(s, 1)}


@pytest.mark.parametrize("name", ["box4r1_s", "smooth_s", "wave_s", "d2q9_s", "su3_plain_l"])
def test_the_blocked_loop_agrees_with_numpy_and_no_spoilt_element_does(name):
    peer, case = blocked.Blocked(), STENCILS[name][1].shrunk(300_000)
    (way,) = peer.load(case)
    expected = peer.data.expected()
    peer.reset()
    assert case.agrees(peer.run_once(way)[1], expected)
    peer.data.host[case.outputs[0]].flat[0 if case.name.startswith("su3") else 77] += 0.1
    assert not case.agrees(peer.data.sample(), expected)


def test_large_stencil_grids_are_beyond_any_last_cache_and_small_ones_within():
    for name, (_, case) in STENCILS.items():
        assert sum(case.traffic[:2]) > 1e8 if name.endswith("_l") else case.footprint < 8e6, name


def test_report_holds_time_loops_against_one_sweep_and_one_copy(tmp_path):
    suite, case = STENCILS["heat2_l"]
    times = {"first": 4, "tuned": 2}, {"devito": 6, "c-blocked": 4}
    result = measure.Result(suite, case, 3, *times, scratch=2 * case.footprint)
    record.Record(results=[result]).save(tmp_path / "results.json")
    page = tmp_path / "page.md"
    page.write_text((report.BEGIN + report.END).replace("report", "report stencils"))
    report.write_report(record.Record.load(tmp_path / "results.json"), page)
    text = " ".join(page.read_text().split())
    assert "2.50× the fastest peer | 2.00× | 2.00× (heat2_l) | **no** |" in text
    assert "one-sweep roofline | 150% | 150% (heat2_l) | yes |" in text
    assert "| 1 above it | 2.00 copies (heat2_l) | **no** |" in text
    assert "| 3.00× | 2.00× |" in text and "too low" not in text


def test_the_store_makes_each_thing_once(tmp_path, monkeypatch):
    monkeypatch.setenv(options.STORE, str(tmp_path))
    make = iter(range(9)).__next__
    assert [store.remembered(make, key) for key in "abab"] == [0, 1, 0, 1]


def run_bench(build, *words):
    places = ["--build", build, "--peers", sys.prefix, "--no-peers", "--budget", "0"]
    command = [sys.executable, ROOT / "bench/run", *words, *places]
    variables = os.environ | {options.STORE: ""}
    return subprocess.run(command, capture_output=True, text=True, env=variables)


in_venv = pytest.mark.skipif(sys.prefix == sys.base_prefix, reason="no virtual environment")


@in_venv
def test_runs_a_list_from_a_folder_and_a_group_of_suites(build, tmp_path):
    (tmp_path / "tccg.tsv").write_text("name\teinsum\textents\nmine\tca,bc->ba\ta=9,b=5,c=7\n")
    words = ["tccg", "programs", "su3", "--cases", tmp_path, "--only", "mine|spread_s|c64_s"]
    words += ["--shrink", "3000", "-v"]
    done = run_bench(build, *words, "--json", tmp_path / "results.json")
    assert done.returncode == 0, done.stdout + done.stderr
    result, pattern, lattice = record.Record.load(tmp_path / "results.json").results
    assert result.case.flops == 630 and result.seconds > 0 and result.roofline > 0
    assert pattern.seconds > 0 and "Fortran patterns" in done.stdout
    assert lattice.seconds > 0 and "w has the layout" in done.stdout


@in_venv
def test_names_a_missing_list(build, tmp_path):
    assert "needs --cases" in run_bench(build, "hptt").stderr
    assert "hptt.tsv" in run_bench(build, "hptt", "--cases", tmp_path).stderr


def run_demo(build, tmp_path, old, new):
    text = (ROOT / "specs/chemistry/triples.yaml").read_text()
    spec = tmp_path / "triples.yaml"
    spec.write_text(text.replace("O: 16, V: 20", "O: 3, V: 5").replace(old, new))
    command = [build / "bin/tilewright-demo", spec, "0.2"]
    return subprocess.run(command, capture_output=True, text=True)


def test_demo_checks_its_result(build, tmp_path):
    done = run_demo(build, tmp_path, "", "")
    assert done.returncode == 0, done.stderr
    for part in ("Checked all 3375 elements", "Roofline", "Transpose + OpenBLAS"):
        assert part in done.stdout
    wrong = run_demo(build, tmp_path, "v2[c,d,j,k]", "v2[c,d,k,j]")
    assert wrong.returncode == 1 and "but BLAS gives" in wrong.stderr
