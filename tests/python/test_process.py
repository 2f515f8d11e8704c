"""What a host process may do around its kernels. Each case gets an interpreter of its own."""

import os
import subprocess
import sys
import textwrap

PRELUDE = """
import os, signal, sys
import numpy as np
import tilewright

a = np.random.default_rng(0).integers(-3, 4, (300, 300)).astype(float)
expected = np.einsum("ik,kj->ij", a, a)

def is_right():
    return np.array_equal(tilewright.einsum("ik,kj->ij", a, a), expected)
"""


def run(code, cache):
    script = PRELUDE + textwrap.dedent(code)
    environment = os.environ | {"TILEWRIGHT_CACHE": str(cache)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True, timeout=120)


def test_the_child_of_a_fork_runs_and_compiles(tmp_path):
    code = """
        assert is_right()
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(not (is_right() and np.array_equal(tilewright.einsum("ij->j", a), a.sum(0))))
        assert os.wait()[1] == 0 and is_right()
    """
    run(code, tmp_path)


def test_threads_compile_and_run_at_once(tmp_path):
    code = """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(6) as pool:
            assert all(pool.map(lambda _: is_right(), range(60)))
    """
    run(code, tmp_path)


def test_a_hit_starts_no_process(tmp_path):
    code = """
        ended = []
        signal.signal(signal.SIGCHLD, lambda *_: ended.append(1))
        assert is_right() and bool(ended) == {}
    """
    run(code.format(True), tmp_path)
    run(code.format(False), tmp_path)


def test_compiling_and_tuning_leave_the_host_as_it_was(tmp_path):
    code = """
        def state():
            with open("/proc/self/status") as status:
                lines = dict(line.split(":", 1) for line in status)
            ordinary = (1 << 31) - 1  # the C library keeps the next signals for its threads
            signals = [int(lines[name], 16) & ordinary for name in ("SigBlk", "SigIgn", "SigCgt")]
            return signals, lines["Cpus_allowed"], os.listdir("/proc/self/fd")

        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        before = state()
        assert is_right()
        tilewright.tune_einsum(0.5, "ik,kj->ij", a, a)
        assert is_right() and state() == before
        assert sys.float_info.min / 4 > 0
    """
    run(code, tmp_path)
    assert list(tmp_path.glob("*.measured"))
