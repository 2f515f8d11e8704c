"""The plain loops of a dense formula, in the notation of loops.py.

There are two: lanes over the sources of one target, and lanes over a block of targets."""

import re
from collections.abc import Iterable, Iterator

from .formulas import Reduction
from .pairs import Dense

BLOCK = 64  # targets
UNROLLED = 16  # dimensions
HUGE = "1e30"
START = {"sum": "0.0", "vector": "0.0", "max": f"-{HUGE}", "logsumexp": f"-{HUGE}", "least": HUGE}


def _loop(head: str, *bodies: Iterable[str]) -> Iterator[str]:
    yield f"for {head}:"
    yield from (f"    {line}" for body in bodies for line in body)


class _Nest:
    """A target's own values are variables, or elements of small arrays if `lane` is "[k]"."""

    def __init__(self, case: Dense, lane: str) -> None:
        self.pair, self.names, self.lane = case.pair, case.names, lane
        self.axes = range(case.counts[2])

    def totals(self, reduction: Reduction) -> list[str]:
        count = len(self.axes) if reduction.kind == "vector" else 1
        return [f"{reduction.outputs[0]}_{c}" for c in range(count)]

    def state(self) -> dict[str, str]:
        """What a target keeps, and its first value."""
        state = {"p_": f"{self.names['p']}[i]"} if "p" in self.names else {}
        for reduction in self.pair.reductions:
            state |= dict.fromkeys(self.totals(reduction), START[reduction.kind])
            state |= {"least": {"place": "I(N)"}, "logsumexp": {"scaled": "0.0"}}.get(
                reduction.kind, {}
            )
        return state

    def way(self, axis: object) -> str:
        own = f"own[{axis}{', k' * bool(self.lane)}]"
        return f"{self.names['y']}[{axis}, j] - {own}"

    def squares(self, index: str, head: str) -> Iterator[str]:
        """In many dimensions the distances have a loop of their own, four axes a pass."""
        count = len(self.axes)

        def add(sign: str, axes: list[object]) -> Iterator[str]:
            ways = [f"e_{n} = {self.way(axis)}" for n, axis in enumerate(axes)]
            total = " + ".join(f"e_{n} * e_{n}" for n in range(len(axes)))
            return _loop(f"{index} in {head}", ways, [f"squares[{index}] {sign} {total}"])

        if count > UNROLLED:
            first = (count - 1) % 4 + 1
            yield from add("=", [*range(first)])
            axes: list[object] = [f"{first + n} + 4 * c" for n in range(4)]
            yield from _loop(f"c in range({(count - first) // 4})", add("+=", axes))

    def formula(self) -> Iterator[str]:
        """Leaves the terms in term0, term1 and so on."""
        if len(self.axes) > UNROLLED:
            yield f"r2 = squares[{'k' if self.lane else 'j'}]"
        else:
            yield from (f"d_{c} = {self.way(c)}" for c in self.axes)
            yield "r2 = " + " + ".join(f"d_{c} * d_{c}" for c in self.axes)
        weights = {"p": f"p_{self.lane}", "q": f"{self.names.get('q')}[j]"}
        yield from (f"{n}_ij = {text}" for n, text in weights.items() if n in self.names)
        steps = [f"{name} = {text}" for name, text in self.pair.steps.items()]
        kept = " & ".join(f"({condition})" for condition in self.pair.conditions)
        for k, reduction in enumerate(self.pair.reductions):
            steps.append(f"term{k} = {reduction.term}" + f" if {kept} else 0.0" * bool(kept))
        yield from (re.sub(r"\b([pq])\b", r"\1_ij", step) for step in steps)

    def reduce(self) -> Iterator[str]:
        """With lanes over sources, a place or a sum of exponentials takes a second pass."""
        for k, reduction in enumerate(self.pair.reductions):
            kind, term = reduction.kind, f"term{k}"
            totals = [total + self.lane for total in self.totals(reduction)]
            best = totals[0]
            if reduction.adds:
                factors = [f" * d_{c}" * (kind == "vector") for c in range(len(totals))]
                yield from (f"{t} += {term}{f}" for t, f in zip(totals, factors, strict=True))
                continue
            if kind != "max" and not self.lane:
                yield f"terms[j] = {term}"
            elif kind == "least":
                yield f"old = place[k]; place[k] = I(j) if {term} < {best} else old"
            elif kind == "logsumexp":
                yield f"ratio = exp(-min(abs({term} - {best}), 80.0)); old = scaled[k]"
                yield f"scaled[k] = old * ratio + 1.0 if {term} > {best} else old + ratio"
            yield f"{best} = {'min' if kind == 'least' else 'max'}({best}, {term})"

    def second_passes(self) -> Iterator[str]:
        for reduction in self.pair.reductions:
            best = self.totals(reduction)[0]
            if reduction.kind == "least":
                yield f"for j in range(N): place = min(place, I(j) if terms[j] == {best} else I(N))"
            elif reduction.kind == "logsumexp":
                yield f"for j in range(N): scaled += exp(terms[j] - {best})"

    def store(self) -> Iterator[str]:
        for reduction in self.pair.reductions:
            values = [total + self.lane for total in self.totals(reduction)]
            targets = [f"{name}[i]" for name in reduction.outputs]
            if reduction.kind == "vector":
                targets = [f"{reduction.outputs[0]}[{c}, i]" for c in self.axes]
            elif reduction.kind == "least":
                values.insert(0, f"place{self.lane}")
            elif reduction.kind == "logsumexp":
                values[0] += f" + log(scaled{self.lane})"
            yield from (f"{t} = {value}" for t, value in zip(targets, values, strict=True))


def _over_sources(case: Dense) -> Iterator[str]:
    nest = _Nest(case, "")
    second = [*nest.second_passes()]
    return _loop(
        "i in prange(M)",
        ["terms = np.empty(N, T)"] * bool(second),
        ["squares = np.empty(N, T)"] * (len(nest.axes) > UNROLLED),
        [f"own = np.empty({len(nest.axes)}, T)"],
        [f"for c in range({len(nest.axes)}): own[c] = {case.names['x']}[c, i]"],
        (f"{name} = {value}" for name, value in nest.state().items()),
        nest.squares("j", "lanes(N)"),
        _loop("j in range(N)", nest.formula(), nest.reduce()),
        second,
        nest.store(),
    )


def _over_targets(case: Dense) -> Iterator[str]:
    nest = _Nest(case, "[k]")
    state = nest.state()
    return _loop(
        f"block in prange((M + {BLOCK - 1}) // {BLOCK})",
        (f"{name} = np.empty({BLOCK}, {'I' if name == 'place' else 'T'})" for name in state),
        [f"squares = np.empty({BLOCK}, T)"] * (len(nest.axes) > UNROLLED),
        [f"own = np.empty(({len(nest.axes)}, {BLOCK}), T)"],
        [f"first = I(block) * {BLOCK}"],
        _loop(
            f"k in range({BLOCK})",
            ["i = min(first + k, M - 1)"],
            [f"for c in range({len(nest.axes)}): own[c, k] = {case.names['x']}[c, i]"],
            (f"{name}[k] = {value}" for name, value in state.items()),
        ),
        _loop(
            "j in range(N)",
            nest.squares("k", f"lanes({BLOCK})"),
            _loop(f"k in lanes({BLOCK})", nest.formula(), nest.reduce()),
        ),
        _loop(f"k in range(min({BLOCK}, M - first))", ["i = first + k"], nest.store()),
    )


def dense_loops(case: Dense) -> dict[str, str]:
    return {"sources": "\n".join(_over_sources(case)), "targets": "\n".join(_over_targets(case))}
