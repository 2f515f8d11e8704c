"""Loops in which a careless swap or time tile would change the result, against the evaluator."""

import numpy as np
import pytest
from language import data, load, spec_text

SWEEP = "(u[i-1,j] + u[i+1,j] + u[i,j-1] + u[i,j+1]) / 4"


def compare(equations, values, declare):
    """Only outputs are copied, so the other arrays keep their strides. On two threads, a grid of
    128 by 128 is worth tiling."""
    text = spec_text(equations, values, declare)
    results = []
    for reference in (True, False):
        arrays = {k: a.copy() if a.flags.writeable else a for k, a in values.items()}
        results.append(load(text, reference, threads=2)(**arrays))
    for name, expected in results[0].items():
        np.testing.assert_allclose(results[1][name], expected, atol=1e-12, err_msg=name)


@pytest.mark.parametrize("strides", [(0, 8), (8, 8)], ids=["broadcast", "sliding"])
def test_a_temp_does_not_take_strides_that_collide(strides):
    a = np.lib.stride_tricks.as_strided(data(16), (8, 9), strides, writeable=False)
    equations = """
        - repeat: 3
          do: |
            w[i,j] = a[i,j]
            w[i,j] += u[i,j]
            u[i,j] = w[i,j] / 2
    """
    compare(equations, {"a": a, "u": data(8, 9)}, {"w": "f64[8,9] temp"})


def test_a_temp_that_only_the_bounds_read_keeps_its_value():
    equations = """
        - repeat: 3
          do:
            - repeat: 2 + n[0] % 3
              do: |
                n[i] = u[i] + 1
                u[i] = n[i]
    """
    compare(equations, {"u": np.arange(4) * 5}, {"n": "i64[4] temp"})


def test_a_target_that_holds_one_of_its_inputs():
    equations = """
        - repeat: 3
          do: |
            old[i] = u[i]
            old[i] = u[i]/2 + w[i]
            u[i] = old[i] + 1
            w[i] = old[i] * 2
    """
    compare(equations, {"u": data(16), "w": data(16, seed=1)}, {"old": "f64[16]"})


def test_a_boundary_value_that_the_loop_assigns():
    equations = f"""
        - repeat: 8
          do: |
            v = u[100,100]
            u[i,j] = {SWEEP}
    """
    values = {"u": data(128, 128), "v": np.array(0.0)}
    compare(equations, values, {"u": "f64[128,128] constant(v)"})


def test_a_box_that_follows_the_counter():
    equations = f"""
        - repeat: 0 <= t < 20
          do: |
            v[i,j] = {SWEEP} for 2*t <= i < 2*t + 50
            u[i,j] = (u[i,j] + v[i,j]) / 2
    """
    values = {"u": data(128, 128), "v": data(128, 128, seed=1)}
    compare(equations, values, {"u": "f64[128,128] zero"})


def test_a_source_whose_place_an_outer_loop_swaps():
    equations = f"""
        - repeat: 3
          do:
            - was[s,c] = at[s,c]
            - repeat: 8
              do: |
                u[i,j] = {SWEEP}
                u[at[s,0], at[s,1]] += 1
            - at[s,c] = was[s,c] + 30
    """
    values = {"u": data(128, 128), "at": np.full((1, 2), 20, "i4")}
    compare(equations, values, {"u": "f64[128,128] zero", "was": "i32[1,2]"})
