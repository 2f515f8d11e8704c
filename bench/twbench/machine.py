"""What the benchmark needs to know of the machine."""

import os
from pathlib import Path


def _processor(field: str) -> str:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    return next((value.strip() for name, _, value in lines if name.strip() == field), "")


def processor_flags() -> list[str]:
    return _processor("flags").split()


def thread_count() -> int:
    return int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0] or len(os.sched_getaffinity(0)))


def cache_bytes() -> int:
    """All that the threads can hold: the last cache, and the nearer ones of each."""
    paths = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    *private, shared = sorted(int(p.read_text().strip("K\n")) << 10 for p in paths) or [0]
    return shared + thread_count() * sum(private)


def describe() -> str:
    name, family = _processor("model name") or os.uname().machine, _processor("cpu family")
    model = f" (family {family}, model {_processor('model')})" if family else ""
    return f"{name}{model}, {thread_count()} threads, {cache_bytes() >> 20} MiB of caches"
