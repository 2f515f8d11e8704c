"""A library under test, and the process that it has to itself.

Separate processes keep OpenMP runtimes apart, and let a peer crash or be stopped."""

import importlib
import math
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

from .cases import Case
from .data import Array, Data
from .program import Program, ProgramData

Repeat = Callable[[int], object]  # runs a case so many times


def from_python(function: Callable[..., object], *args: object, **named: object) -> Repeat:
    def repeat(count: int) -> None:
        for _ in range(count):
            function(*args, **named)

    return repeat


def seconds_each(repeat: Repeat, count: int = 1) -> float:
    start = time.perf_counter()
    repeat(count)
    return (time.perf_counter() - start) / count


def best_seconds(repeat: Repeat, duration: float, batch_seconds: float = 5e-4) -> float:
    """The best of the batches that fit in `duration`, each long enough to time."""
    end, count, best = time.perf_counter() + duration, 1, math.inf
    while best == math.inf or time.perf_counter() < end:
        seconds = seconds_each(repeat, count)
        if seconds * count < batch_seconds:
            count *= 4
        else:
            best = min(best, seconds)
    return best


class Contender:
    """Offers one or more ways to run a case. Its methods are called through a Worker."""

    data: Data | ProgramData
    ways: dict[str, Repeat]
    loaded: Case | Program | None = None

    def describe(self) -> str:
        """Its version and the kernels that it runs."""
        raise NotImplementedError

    def prepare(self, data: Data) -> dict[str, Repeat]:
        raise NotImplementedError

    def accepts(self, case: Case) -> bool:
        return True

    def make_data(self, case: Case) -> Data:
        return Data(case)

    def prepare_program(self, data: ProgramData) -> dict[str, Repeat]:
        raise NotImplementedError

    def takes(self, program: Program) -> bool:
        return False

    def make_program_data(self, program: Program) -> ProgramData:
        return ProgramData(program)

    def load(self, case: Case | Program) -> list[str]:
        """Does nothing if the case is loaded."""
        if not (self.accepts(case) if isinstance(case, Case) else self.takes(case)):
            return []
        if self.loaded != case and isinstance(case, Case):
            self.data = self.make_data(case)
            self.ways = self.prepare(self.data)
        elif self.loaded != case and isinstance(case, Program):
            self.data = self.make_program_data(case)
            self.ways = self.prepare_program(self.data)
        self.loaded = case
        return list(self.ways)

    def unload(self) -> None:
        self.__dict__.pop("data", None)
        self.ways, self.loaded = {}, None

    def reset(self) -> None:
        self.data.reset()

    def run_once(self, way: str) -> tuple[float, Array]:
        seconds = seconds_each(self.ways[way])
        self.collect()
        return seconds, self.data.sample()

    def collect(self) -> None:
        """Brings the last run's results into the case's arrays, if it keeps them elsewhere."""

    def time(self, way: str, duration: float) -> float:
        return self.seconds(self.ways[way], duration)

    def seconds(self, repeat: Repeat, duration: float = 0.002) -> float:
        return best_seconds(repeat, duration)

    def settle(self) -> None:
        """Waits until its idle threads have stopped spinning."""
        for _ in range(100):
            start = time.process_time()
            time.sleep(0.005)
            if time.process_time() - start < 0.001:
                return


class Failure(Exception):
    """A contender raised an error, crashed or gave a wrong result."""


class TooSlow(Failure):
    """A contender was stopped at its time limit."""


def _serve(path: str, pipe: Connection) -> None:
    module, name = path.split(".")
    contender = None
    while True:
        try:
            method, args = pipe.recv()
        except (EOFError, KeyboardInterrupt):
            return
        try:
            contender = contender or getattr(importlib.import_module(f"twbench.{module}"), name)()
            pipe.send((getattr(contender, method)(*args), None))
        except Exception as error:  # whatever a library raises is reported under its name
            pipe.send((None, f"{type(error).__name__}: {error}"))


class Worker:
    """Calls the methods of a Contender in its process, which starts when it is needed."""

    def __init__(self, name: str, path: str, patience: float = 600) -> None:
        self.name, self.path = name, path
        self.patience = patience  # the seconds that a call may take, unless it says otherwise
        self.process: multiprocessing.process.BaseProcess | None = None

    def call(self, method: str, *args: object, limit: float = 0) -> Any:
        limit = limit or self.patience
        if not self.process:
            context = multiprocessing.get_context("spawn")
            self.pipe, theirs = context.Pipe()
            self.process = context.Process(target=_serve, args=(self.path, theirs), daemon=True)
            self.process.start()
            theirs.close()
        try:
            self.pipe.send((method, args))
            if not self.pipe.poll(limit):
                self.stop()
                raise TooSlow(f"stopped after {limit:.2g} s")
            result, error = self.pipe.recv()
        except (EOFError, OSError):
            raise Failure(f"crashed with status {self.stop()}") from None
        if error:
            raise Failure(error)
        return result

    def call_if_running(self, method: str) -> None:
        """For tidying up, which a new process does as well."""
        if self.process:
            try:
                self.call(method)
            except Failure:
                self.stop()

    def stop(self) -> int | None:
        process, self.process = self.process, None
        if not process:
            return None
        process.kill()
        process.join()
        self.pipe.close()
        return process.exitcode


def call_all(workers: list[Worker], method: str, *args: object, limit: float = 0) -> list[Any]:
    """Calls them at the same time. The answer of one that fails is its Failure."""

    def call(worker: Worker) -> Any:
        try:
            return worker.call(method, *args, limit=limit)
        except Failure as failure:
            return failure

    with ThreadPoolExecutor(len(workers) or 1) as pool:
        return list(pool.map(call, workers))
