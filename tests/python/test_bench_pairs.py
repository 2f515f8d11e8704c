"""The suites of pairs count, check and report rightly. Nothing here depends on a time."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from language import LONG
from test_bench import ROOT
from test_bench_programs import PROGRAMS, expect_right
from twbench import linkage, loops, measure, product, record, report, suites


def test_the_near_field_counts_the_pairs_of_touching_leaves():
    case = PROGRAMS["near_f32"].shrunk(6000)
    cells = case.draw()["x"].astype(int)
    assert case.pairs == (np.abs(cells - cells[:, None]).max(axis=2) <= 1).sum()
    dense = PROGRAMS["dense_f32"]
    assert case.flops / case.pairs == dense.flops / dense.pairs


def test_a_seed_draws_other_formulas():
    assert suites.suite_programs("formulas", 2)[-1].pair != PROGRAMS["drawn_tall"].pair


@pytest.mark.parametrize("name", ["lj_soa", "nearest128d", "near_f64"])
def test_the_plain_loops_are_right(name):
    case = PROGRAMS[name]
    sizes = {"M": 67, "N": 41, "D": 18} if "D" in case.extents else case.shrunk(5000).extents
    expect_right(loops.CLoops(), replace(case, extents=sizes))


@pytest.mark.skipif(not shutil.which("plink1.9"), reason="no plink1.9")
def test_plink_lists_the_expected_pairs():
    expect_right(linkage.Plink(), PROGRAMS["linkage"].shrunk(30_000))


@pytest.mark.parametrize("name", ["gravity1k_soa", *["linkage"] * LONG])
def test_tilewright_is_given_strides_and_asked_for_lists(name, build, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_BUILD", str(build))
    contender = product.Product()
    expect_right(contender, PROGRAMS[name].shrunk(3000))
    contender.unload()


def test_report_holds_each_target_against_its_own_peer(tmp_path):
    def result(suite, name, seconds, **peers):
        return measure.Result(suite, PROGRAMS[name], 1e-3, {"first": seconds}, peers)

    dense = 0.6 * PROGRAMS["dense_f32"].pairs / PROGRAMS["near_f32"].pairs
    results = [
        result("near-field", "near_f32", 1),
        result("near-field", "dense_f32", dense),
        result("kirchhoff", "kirchhoff_f32", 1, numba=0.9, **{"c-pairs": 2}),
        result("linkage", "linkage", 2, plink2=3, **{"plink1.9": 30}),
        result("formulas", "drawn_wide", 1, numba=3, keops=1.5),
    ]
    record.Record(results=results).save(tmp_path / "results.json")
    page = tmp_path / "performance.md"
    page.write_text((ROOT / "docs/performance.md").read_text())
    report.write_report(record.Record.load(tmp_path / "results.json"), page)
    text = " ".join(page.read_text().split())
    assert "| 70% of our dense rate | 60% | 60% (near_f32) | **no** |" in text
    assert "| 1.50× the plain loop | 2.00× | 2.00× (kirchhoff_f32) | yes |" in text
    assert "| 10.00× PLINK 1.9 | 15.00× | 15.00× (linkage) | yes |" in text
    assert "| 2.00× the fastest peer | 1.50× | 1.50× (drawn_wide) | **no** |" in text
    assert "| 1 below it | 0.90× (kirchhoff_f32) | **no** |" in text
