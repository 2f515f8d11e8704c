"""Ordered, factored and sliced contractions on a GPU."""

import numpy as np
import pytest
import test_order
import tilewright


@pytest.fixture(autouse=True)
def on_the_gpu(monkeypatch):
    monkeypatch.setattr(test_order, "DEVICE", "cuda")


def test_slices_of_factored_sums():
    equations = "['X[i,j] = A[i,k] * B[k,l] * C[l,j] - A[i,m] * B[m,p] * Y[p,j]']"
    memory = 5 * 8 * test_order.N**2 + 9000  # the arguments are copied to the GPU
    assert test_order.choices(equations, memory=memory)[0] == {"factored", "order", "sliced"}
    test_order.check(equations, memory=memory)


def test_slices_that_need_their_position():
    equations = "['X[i,j] = X[i,k] * B[k,j] + i where j <= i']"
    memory = 2 * 8 * test_order.N**2 + 9000
    assert "sliced" in test_order.choices(equations, memory=memory)[0]
    test_order.check(equations, memory=memory)


def test_einsum_with_sublists_and_keywords():
    a = np.arange(12.0).reshape(3, 4)
    arguments = (a, [0, 1], a, [2, 1], a[0], [1], [2, 0])
    keywords = {"dtype": "f4", "casting": "same_kind", "order": "F"}
    found = tilewright.einsum(*arguments, device="cuda", **keywords)
    np.testing.assert_array_equal(found, np.einsum(*arguments, **keywords), strict=True)
    assert found.flags.f_contiguous
