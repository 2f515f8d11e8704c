"""The commands on tensors that they lay out themselves."""

import re
from pathlib import Path

import numpy as np
import pytest

TURN = """\
sizes: {N: 64}
tensors:
  x: c64[N, 3]
  y: c64[N, 3]
equations: ['y[i,a] = 1j * x[i,a]']
"""


@pytest.fixture(autouse=True)
def spec(cli):
    Path("turn.yaml").write_text(TURN)


@pytest.mark.parametrize("sites", [64, 1 << 18], ids=["copied", "permuted"])
def test_files_do_not_depend_on_the_layout(cli, sites):
    run = ["run", "turn.yaml", f"N={sites}", "--random", "--out"]
    cli(*run, "ours")
    cli(*run, "plain", "--reference")
    np.testing.assert_array_equal(np.load("ours/y.npy"), np.load("plain/y.npy"), strict=True)


def test_a_timed_layout_is_remembered(cli, tmp_path):
    own = {"TILEWRIGHT_CACHE": str(tmp_path / "cache")}
    assert "(by the model)" in cli("explain", "turn.yaml", **own).stdout
    said = cli("tune", "turn.yaml", "--layout", "auto", "--budget", "300ms", **own).stdout
    layout = re.findall(r"kernel main, layout (\S+): .* 0 failed", said)[0]
    assert f"allocates x as {layout} (timed)" in cli("explain", "turn.yaml", **own).stdout
    assert "(timed)" not in cli("explain", "turn.yaml", "--untuned", **own).stdout
    assert "(timed)" not in cli("explain", "turn.yaml", "N=128", **own).stdout


def test_an_unknown_layout_is_bad_usage(cli):
    assert "unknown layout 'x'" in cli("bench", "turn.yaml", "--layout", "x", status=2).stderr
