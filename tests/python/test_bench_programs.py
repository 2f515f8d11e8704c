"""The suites of programs count, check and report rightly. Nothing here depends on a time."""

import shutil
from dataclasses import replace

import pytest
import tilewright
from test_bench import ROOT, SMALL
from test_bench_on_gpu import workers  # noqa: F401
from twbench import (
    chemistry,
    compiling,
    gpu_peers,
    measure,
    networks,
    peers,
    program,
    record,
    report,
    specialists,
    suites,
)

PROGRAMS = {case.name: case for suite in suites.KINDS for case in suites.suite_programs(suite, 1)}
CHAIN = networks.Network("chain", "ab,bc,cd->da", {"a": 10, "b": 30, "c": 5, "d": 60}, "f64")


def small(name):
    case = PROGRAMS[name].shrunk(3000)
    if case.kernel == "advance":  # slow in the evaluator
        case = replace(case, extents={"X": 3, "Y": 4, "Z": 7}, steps=min(case.steps, 2))
    return case


def test_drawn_networks_follow_their_definition():
    drawn = [case for name, case in PROGRAMS.items() if name.startswith("net")]
    assert sorted(len(case.shapes) - 1 for case in drawn) == sorted([*range(3, 9)] * 2)
    assert drawn != suites.suite_programs("networks", 2)[:12]
    assert PROGRAMS["gates1"].shapes["Z"] == (2,) * 24


def test_a_network_counts_its_cheapest_order():
    assert CHAIN.flops == 2 * (10 * 30 * 5 + 10 * 5 * 60)
    assert CHAIN.traffic == (8 * (300 + 150 + 300), 8 * 600, 0)


@pytest.mark.parametrize("name", PROGRAMS)
def test_check_passes_the_evaluator_and_no_spoilt_result(name):
    case = small(name)
    data = program.ProgramData(case)
    expected = data.expected()
    data.reset()
    assert not case.agrees(data.sample(), expected)
    kernel = tilewright.loads(case.spec, reference=True)[case.kernel]
    outputs = kernel(**data.arrays, **case.scalars)
    data.lists = [outputs[name] for name in case.lists]
    assert case.agrees(data.sample(), expected)
    outputs[(case.outputs or case.lists)[-1]].flat[-1] += 0.01 * abs(expected).max()
    assert not case.agrees(data.sample(), expected)


def expect_right(peer, case):
    expected, ways = program.ProgramData(case).expected(), peer.load(case)
    assert ways
    for way in ways:
        peer.reset()
        assert case.agrees(peer.run_once(way)[1], expected)


def test_numpy_runs_a_network_in_pairs():
    expect_right(peers.Numpy(), small("net08"))


@pytest.mark.skipif(not shutil.which("gfortran"), reason="no gfortran")
def test_gfortran_runs_a_pattern():
    expect_right(specialists.Gfortran(), small("reshape4_s"))


@pytest.mark.parametrize(
    "name", ["t_ijk_o10", "net05", "transpose_s", "reshape5_s", "smooth_s", "tn"]
)
def test_the_gpus_torch_is_right_on_the_host(name):
    pytest.importorskip("torch")
    peer, case = gpu_peers.GpuTorch(), small(name)
    peer.place, data = "cpu", program.ProgramData(case)
    expected = data.expected()
    data.reset()
    data.arrays = {key: peer.allocate_like(array) for key, array in data.host.items()}
    for key, array in data.host.items():
        assert data.arrays[key].numpy().strides == array.strides
        data.arrays[key].numpy()[...] = array
    data.host = {key: tensor.numpy() for key, tensor in data.arrays.items()}
    peer.seconds = lambda repeat: 0
    peer.prepare_program(data).popitem()[1](1)
    assert case.agrees(data.sample(), expected)


def test_a_program_is_checked_on_a_gpu(workers):  # noqa: F811
    result = measure.measure("fortran", small("tn"), workers[0], [], 0, True)
    assert not result.failures and result.efficiency > 0


def test_the_long_spec_does_the_work_of_each_copy():
    text = (ROOT / "specs/chemistry/ccsd.yaml").read_text()
    spec = tilewright.loads(compiling.lengthened(text, 2), reference=True)
    assert spec.kernels == tilewright.loads(text).kernels
    cases = [chemistry.Iteration("", "iterate", {"O": 2, "V": 2 + k}, "f64") for k in range(2)]
    arrays = {f"{n}_{k}": array for k, case in enumerate(cases) for n, array in case.draw().items()}
    outputs = spec["iterate"](**arrays)
    for k, case in enumerate(cases):
        assert case.agrees(outputs[f"d2_{k}"], case.solve({})[1])


def test_report_keeps_the_figures_of_the_other_group(tmp_path):
    page = tmp_path / "performance.md"
    page.write_text((ROOT / "docs/performance.md").read_text())
    statements = page.read_text().partition(report.END)[0]
    own = {"first": 4, "tuned": 2}
    triples = measure.Result("ccsd-t", PROGRAMS["t_ijk_o10"], 1, own, {"pyscf": 6}, scratch=48e6)
    made = record.Record(results=[triples], threads=2, compiling={"1": 4, "10": 50})
    made.save(tmp_path / "results.json")
    report.write_report(record.Record.load(tmp_path / "results.json"), page)
    assert page.read_text().startswith(statements) and not (tmp_path / "performance.svg").exists()
    text = " ".join(page.read_text().split())
    assert "| 2.50× PySCF | 3.00× | 3.00× (t_ijk_o10) | yes |" in text
    assert "| 3.0 at most | 46 MiB (t_ijk_o10) | yes |" in text
    assert "| 12.5× | 50 s | **no** |" in text

    programs = page.read_text().partition(report.END)[2]
    report.write_report(record.Record(results=[measure.Result("tccg", SMALL[0], 1, own)]), page)
    assert page.read_text().endswith(programs) and not page.read_text().startswith(statements)
