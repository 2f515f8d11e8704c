"""A library under test, and the process that it has to itself.

Separate processes keep OpenMP runtimes apart, and let a peer crash or be stopped."""

import contextlib
import importlib
import math
import multiprocessing
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from .cases import Case
from .data import Array, Data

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


def best_seconds(repeat: Repeat, duration: float) -> float:
    """The best of the batches that fit in `duration`, each long enough to time."""
    end, count, best = time.perf_counter() + duration, 1, math.inf
    while best == math.inf or time.perf_counter() < end:
        seconds = seconds_each(repeat, count)
        if seconds * count < 5e-4:
            count *= 4
        else:
            best = min(best, seconds)
    return best


class Contender:
    """Offers one or more ways to run a case. Its methods are called through a Worker."""

    data: Data
    ways: dict[str, Repeat]

    def describe(self) -> str:
        """Its version and the kernels that it runs."""
        raise NotImplementedError

    def prepare(self, data: Data) -> dict[str, Repeat]:
        raise NotImplementedError

    def accepts(self, case: Case) -> bool:
        return True

    def load(self, case: Case) -> list[str]:
        if not self.accepts(case):
            return []
        self.data = Data(case)
        self.ways = self.prepare(self.data)
        return list(self.ways)

    def unload(self) -> None:
        self.__dict__.pop("data", None)
        self.ways = {}

    def reset(self) -> None:
        self.data.reset()

    def run_once(self, way: str) -> tuple[float, Array]:
        return seconds_each(self.ways[way]), self.data.sample()

    def time(self, way: str, duration: float) -> float:
        return best_seconds(self.ways[way], duration)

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

    def __init__(self, name: str, path: str) -> None:
        self.name, self.path = name, path
        self.process: multiprocessing.process.BaseProcess | None = None

    def call(self, method: str, *args: object, limit: float = 600) -> Any:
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
        """For tidying up, which a crash does as well."""
        if self.process:
            with contextlib.suppress(Failure):
                self.call(method)

    def stop(self) -> int | None:
        process, self.process = self.process, None
        if not process:
            return None
        process.kill()
        process.join()
        self.pipe.close()
        return process.exitcode
