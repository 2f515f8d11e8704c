"""Measures one case: results are compared first, then the contenders are timed in turn."""

import math
from dataclasses import dataclass, field

from .cases import Case
from .contender import Failure, TooSlow, Worker, call_all
from .data import Array, agrees
from .program import Program

PRODUCTS = {"cpu": "product.Product", "cuda": "product.GpuProduct"}
GPU_PEERS = {"torch": "gpu_peers.GpuTorch", "cupy": "gpu_peers.Cupy", "jax": "gpu_peers.Jax"}
PEERS = {
    "tblis": "peers.Tblis",
    "numpy": "peers.Numpy",
    "etops": "peers.Etops",
    "torch": "peers.Torch",
    "c-loops": "compiled.Loops",
    "c-blas": "compiled.Blas",
    "c-tblis": "compiled.Tblis",
}
PROGRAM_PEERS = {name: PEERS[name] for name in ("numpy", "etops", "torch")} | {
    "opt_einsum": "specialists.OptEinsum",
    "gfortran": "specialists.Gfortran",
    "pyscf": "specialists.Pyscf",
}
STENCIL_PEERS = {
    "c-blocked": "blocked.Blocked",
    "pystencils": "stencil_peers.Pystencils",
    "devito": "stencil_peers.Devito",
}
PAIR_PEERS = {
    "c-pairs": "loops.CLoops",
    "numba": "loops.Numba",
    "inductor": "pair_peers.CompiledTorch",
    "keops": "pair_peers.Keops",
    "plink1.9": "linkage.Plink",
    "plink2": "linkage.Plink2",
}
GROUP_PEERS = {"statements": PEERS, "programs": PROGRAM_PEERS, "stencils": STENCIL_PEERS}
GROUP_PEERS["pairs"] = PAIR_PEERS
PATIENCE = {"cpu": 600, "cuda": 40}  # seconds, after which a contender is taken to hang
ROUNDS = 3
ROUND_SECONDS = 0.02
LONG = 2.0  # seconds, beyond which the run that is checked is timing enough
BRIEF = 1e-3  # below this, the cost of calling from Python shows


@dataclass
class Result:
    """Times are seconds a run."""

    suite: str
    case: Case | Program
    roofline: float = math.nan
    own: dict[str, float] = field(default_factory=dict)  # "first", "tuned", "python"
    peers: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    schedules: dict[str, str] = field(default_factory=dict)
    scratch: int = 0
    copy: float = math.nan  # of as many bytes as a permutation has, on a GPU
    budget: float = math.nan  # the seconds of tuning

    @property
    def seconds(self) -> float:
        """Of the tuned kernel, if there is one."""
        return self.own.get("tuned", self.own.get("first", math.nan))

    @property
    def fastest_peer(self) -> tuple[str, float]:
        return min(self.peers.items(), key=lambda item: item[1], default=("", math.nan))

    @property
    def speedup(self) -> float:
        return self.fastest_peer[1] / self.seconds

    @property
    def python_speedup(self) -> float:
        times = [seconds for name, seconds in self.peers.items() if not name.startswith("c-")]
        return min(times, default=math.nan) / self.own.get("python", self.seconds)

    @property
    def library_speedup(self) -> float:
        times = [seconds for name, seconds in self.peers.items() if name != "c-loops"]
        return min(times, default=math.nan) / self.seconds

    @property
    def loop_speedup(self) -> float:
        return self.peers.get("c-pairs", math.nan) / self.seconds

    @property
    def plink_speedup(self) -> float:
        return self.peers.get("plink1.9", math.nan) / self.seconds

    @property
    def efficiency(self) -> float:
        return self.roofline / self.seconds

    @property
    def teraflops(self) -> float:
        return self.case.flops / self.seconds / 1e12

    @property
    def copy_share(self) -> float:
        return self.copy / self.seconds

    @property
    def first_share(self) -> float:
        return self.own.get("tuned", math.nan) / self.own.get("first", math.nan)


def _checked(
    worker: Worker, way: str, case: Case | Program, expected: Array, limit: float = 0
) -> float:
    worker.call("reset")
    seconds, values = worker.call("run_once", way, limit=limit)
    if not (
        agrees(case, values, expected) if isinstance(case, Case) else case.agrees(values, expected)
    ):
        raise Failure("wrong result")
    # A short first run says little: threads had to start, and caches were cold.
    return float(worker.call("time", way, 0.003) if seconds < 0.01 else seconds)


def _enter_product(product: Worker, result: Result, budget: float, python: bool) -> Array:
    case = result.case
    result.roofline = product.call("roofline", case)
    if "copy" in product.call("load", case):
        result.copy = product.call("time", "copy", 0.003)
    expected: Array = product.call("expected")
    for way in ["first", "tuned"] if budget else ["first"]:
        if way == "tuned":
            product.call("tune", budget, limit=product.patience + 2 * budget)
        result.own[way] = _checked(product, way, case, expected)
        result.schedules[way], result.scratch = product.call("explain", way)
    emits = isinstance(case, Program) and case.lists
    if python and result.seconds < BRIEF and not case.allocated and not emits:
        product.call("bind_python")
        result.own["python"] = _checked(product, "python", case, expected)
    return expected


def _enter_peer(peer: Worker, result: Result, expected: Array) -> str | None:
    """Returns its fastest way. One that is far behind the other peers ends its turn."""
    times: dict[str, float] = {}
    others = min(result.peers.values(), default=math.inf)
    try:
        for way in peer.call("load", result.case):
            if not peer.process:
                peer.call("load", result.case)
            limit = min(peer.patience, 1 + 3 * min([others, *times.values()]))
            try:
                times[way] = _checked(peer, way, result.case, expected, limit)
            except TooSlow:
                break
            except Failure as failure:
                result.failures[peer.name] = f"{failure} ({way})"
                continue
            if times[way] > 0.05 and min(times.values()) > others * (1.3 if others > 0.3 else 3):
                break
    except Failure as failure:
        result.failures[peer.name] = str(failure)
    peer.call_if_running("settle")
    if not times:
        return None
    result.peers[peer.name] = min(times.values())
    return min(times, key=times.__getitem__) if peer.process else None


def _time_in_turn(product: Worker, entered: dict[Worker, str], result: Result) -> None:
    """Long runs get fewer rounds, and a peer drops out once it cannot be the fastest."""
    for done in range(ROUNDS):
        if done and result.seconds * done > 0.25:
            break
        for way, seconds in result.own.items():
            if seconds < LONG:
                result.own[way] = min(seconds, product.call("time", way, ROUND_SECONDS))
        if not math.isnan(result.copy):
            result.copy = min(result.copy, product.call("time", "copy", ROUND_SECONDS))
        if entered:
            product.call("settle")
        for peer, way in entered.items():
            seconds = result.peers[peer.name]
            margin = 1.25 if done or seconds > 0.6 else 2.5
            if peer.process and seconds <= min(LONG, margin * result.fastest_peer[1]):
                try:
                    result.peers[peer.name] = min(seconds, peer.call("time", way, ROUND_SECONDS))
                    peer.call("settle")
                except Failure as failure:
                    result.failures[peer.name] = str(failure)


def _warm_up(product: Worker, peers: list[Worker], result: Result) -> list[Worker]:
    """All compile at once, while nothing is timed. Returns the peers that got through."""
    limit = product.patience * (1 if isinstance(result.case, Case) else 3)  # for its many kernels
    own, *answers = call_all([product, *peers], "warm_up", result.case, limit=limit)
    if own:
        raise own
    for peer, failure in zip(peers, answers, strict=True):
        if failure:
            result.failures[peer.name] = str(failure)
    return [peer for peer in peers if peer.name not in result.failures]


def measure(
    suite: str,
    case: Case | Program,
    product: Worker,
    peers: list[Worker],
    budget: float,
    on_gpu: bool,
) -> Result:
    result = Result(suite, case, budget=budget)
    try:
        ready = _warm_up(product, peers, result) if on_gpu else peers
        expected = _enter_product(product, result, budget, python=bool(peers) and not on_gpu)
        if peers:
            product.call("settle")
        ways = {peer: _enter_peer(peer, result, expected) for peer in ready}
        _time_in_turn(product, {p: way for p, way in ways.items() if way is not None}, result)
        if peers or result.efficiency > case.passes:  # a disturbed probe would flatter everyone
            result.roofline = min(result.roofline, product.call("roofline", case))
    except Failure as failure:
        result.failures[product.name] = str(failure)
        result.own.clear()
    for worker in (product, *peers):
        worker.call_if_running("unload")
    return result
