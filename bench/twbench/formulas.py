"""A formula for a pair of points, and its reductions over the sources, written once for all.

Its expressions are text that Python, C and a spec all read. They use `r2`, the squared distance,
`p` and `q`, the weights of the target and the source, and FUNCTIONS. Every number has a point."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

FUNCTIONS = ("sqrt", "rsqrt", "exp", "log", "cos")


@dataclass(frozen=True)
class Reduction:
    """`kind` is sum, max, logsumexp, "vector": the sum of the term times the way from the target
    to the source, or "least", whose outputs are the place of the least term and its value."""

    kind: str
    term: str
    outputs: tuple[str, ...]

    @property
    def adds(self) -> bool:
        return self.kind in ("sum", "vector")


@dataclass(frozen=True)
class Formula:
    """A pair counts only if all of `conditions` hold. Formulas that have any only add."""

    steps: dict[str, str]
    reductions: list[Reduction]
    conditions: list[str] = field(default_factory=list)

    def uses(self, name: str) -> bool:
        texts = [*self.steps.values(), *(reduction.term for reduction in self.reductions)]
        return any(re.search(rf"\b{name}\b", text) for text in texts)

    def terms(self, names: dict[str, Any], keep: Callable[[Any, Any], Any]) -> list[Any]:
        """Of each reduction, in an array library. `keep(condition, value)` is 0 or the value."""
        names = dict(names)
        for name, text in self.steps.items():
            names[name] = eval(text, names)
        terms = [eval(reduction.term, names) for reduction in self.reductions]
        for condition in self.conditions:
            terms = [keep(eval(condition, names), term) for term in terms]
        return terms

    def equations(self) -> Iterator[str]:
        """Of a spec with the targets `x` and the sources `y`."""

        def indexed(text: str) -> str:
            text = re.sub(rf"\b({'|'.join(['r2', *self.steps])})\b", r"\1[i,j]", text)
            return re.sub(r"\bq\b", "q[j]", re.sub(r"\bp\b", "p[i]", text))

        yield "d[i,j,c] = y[j,c] - x[i,c]"
        yield "r2[i,j] = d[i,j,c] * d[i,j,c]"
        yield from (f"{name}[i,j] = {indexed(text)}" for name, text in self.steps.items())
        over = "j" + f" where {indexed(' and '.join(self.conditions))}" * bool(self.conditions)
        for reduction in self.reductions:
            term, outputs = indexed(reduction.term), reduction.outputs
            if reduction.kind == "vector":
                yield f"{outputs[0]}[i,c] = sum[{over}](({term}) * d[i,j,c])"
                continue
            kinds = ["argmin", "min"] if reduction.kind == "least" else [reduction.kind]
            for name, kind in zip(outputs, kinds, strict=True):
                yield f"{name}[i] = {kind}[{over}]({term})"
