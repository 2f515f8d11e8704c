"""A contraction as transposes and one batched matrix product, with no needless transpose."""

from dataclasses import dataclass

from .cases import Case


@dataclass(frozen=True)
class Matrix:
    """A tensor seen as [batch, rows, columns]."""

    name: str
    indices: str
    batch: str
    rows: str
    columns: str

    @property
    def order(self) -> str:
        return self.batch + self.rows + self.columns

    @property
    def transposed(self) -> bool:
        return self.order != self.indices == self.batch + self.columns + self.rows

    @property
    def in_place(self) -> bool:
        return self.indices == self.order or self.transposed

    def shape(self, case: Case) -> tuple[int, int, int]:
        return case.volume(self.batch), case.volume(self.rows), case.volume(self.columns)


def as_matrices(case: Case) -> tuple[Matrix, Matrix, Matrix]:
    """The left factor, the right factor and the product, which is never `transposed`."""
    tensors = case.tensors
    left, right = ("X", "Y") if case.output[-1] in tensors["Y"] else ("Y", "X")

    def shared(*names: str) -> str:
        """The indices of exactly these tensors, in the order of the largest."""
        largest = max((tensors[name] for name in names), key=case.volume)
        return "".join(i for i in largest if all((i in tensors[n]) == (n in names) for n in "XYZ"))

    batch, summed = shared("Z", "X", "Y"), shared("X", "Y")
    rows, columns = shared("Z", left), shared("Z", right)
    return (
        Matrix(left, tensors[left], batch, rows, summed),
        Matrix(right, tensors[right], batch, summed, columns),
        Matrix("Z", case.output, batch, rows, columns),
    )
