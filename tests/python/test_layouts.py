"""Tensors that the library lays out, against the plain evaluator on NumPy's arrays."""

import os
import random
import resource
from pathlib import Path

import numpy as np
import pytest
import tilewright

DEVICE = "cpu"
LONG = bool(os.environ.get("TILEWRIGHT_TEST_LONG"))
SPECS = Path(__file__).parents[2] / "specs"
ORDERS = ["dense", "aos", "blocks2", "blocks8", "lanes4", "lanes16", "rows", "planes", "soa"]

FIELDS = """
sizes: {X: 3, Y: 16}
types: {C: c64}
tensors:
  u: C[X, Y, 2, 2] periodic
  v: C[X, Y, 2] antiperiodic
  w: C[X, Y, 2]
  f: C[2, X, Y] column-major
  old: C[X, Y, 2] temp
  weight: f64[X, Y]
  where_to: i32[X, Y]
  total: C
  steps: i32 = 2
kernels:
  product: ["w[x,y,a] = u[x,y,a,b] * v[x,y,b]"]
  copy: ["f[a,x,y] = v[x,y,a] - w[x,y,a]"]
  norm: ["total = sum[x,y,a](conj(v[x,y,a]) * w[x,y,a] * weight[x,y] * y)"]
  hop: ["w[x,y,a] += u[x-1,y,b,a] * v[x,y+1,b] - conj(v[x+1,y-1,a])"]
  inside: ["w[x,y,a] = w[x,y-1,a] * 1j + w[x,y+1,1-a] for interior"]
  gather: ["w[x,y,a] = v[x,where_to[x,y],a] * 2j"]
  scatter: ["w[x,where_to[x,y],a] += v[x,y,a]"]
  rows: ["w[x,y,a] = sum[k](u[x,k,a,0] * v[k % X,y,a])"]
  march:
    - repeat: 1 <= t < Y
      do: ["w[x,t,a] = 0.5j * w[x,t-1,a] + v[x,t,a]"]
  relax:
    - repeat: steps
      do: |
        d[x,y,a] = u[x,y,a,b] * w[x,y,b]
        old[x,y,a] = 0.25 * d[x,y,a] + 0.5 * old[x,y,a]
        w[x,y,a] = v[x,y,a] + 0.25 * old[x,y,1-a]
  smooth:
    - repeat: steps
      do: ["v[x,y,a] = 0.25 * (v[x-1,y,a] + v[x+1,y,a] + v[x,y-1,1-a] + v[x,y+1,a])"]
"""
USES = {
    "product": "u v",
    "copy": "v w f",
    "norm": "v w weight",
    "hop": "u v w",
    "inside": "w",
    "gather": "v where_to w",
    "scatter": "v where_to w",
    "rows": "u v w",
    "march": "v w",
    "relax": "u v w",
    "smooth": "v",
}


def draw_arrays(kernel, x=3, y=16, dtype=np.complex64):
    rng = np.random.default_rng(x * y)
    shapes = {"u": (x, y, 2, 2), "v": (x, y, 2), "w": (x, y, 2), "f": (2, x, y)}
    arrays = {n: (rng.random(s) + 1j * rng.random(s)).astype(dtype) for n, s in shapes.items()}
    arrays |= {"weight": rng.random((x, y)), "where_to": rng.integers(0, y, (x, y), np.int32)}
    return {name: arrays[name] for name in USES[kernel].split()}


def expect(kernel, arrays, **scalars):
    copies = {name: np.array(array) for name, array in arrays.items()}
    return tilewright.loads(FIELDS, reference=True)[kernel](**copies, **scalars)


def assert_close(found, expected):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(np.asarray(found[name]), values, rtol=2e-5, atol=1e-5)


def load(**options):
    return tilewright.loads(FIELDS, device=DEVICE, **options)


@pytest.mark.parametrize("seed", range(220 if LONG else 3))
def test_drawn_layouts(seed):
    draw = random.Random(seed)
    kernel = list(USES)[(seed * 3) % len(USES)]
    extents = draw.choice([1, 2, 5, 6, 16]), draw.choice([3, 8, 16, 37, 64, 256])
    arrays = draw_arrays(kernel, *extents, draw.choice([np.complex64, np.complex128]))
    tensors, layout = {}, None
    for name, array in arrays.items():
        if not layout or draw.random() < 0.2:
            layout = draw.choice(ORDERS) + draw.choice(["", "+split", "+split"])
            layout += draw.choice(["", "+padded"])
        tensors |= load(layout=layout).allocate(**{name: array})
    assert_close(load()[kernel](**tensors), expect(kernel, arrays))


SHIFTS = """
sizes: {X: 6, Y: 10, Z: 4}
constants: {c: [[0, 0], [1, 0], [-1, 1], [0, -1]], h: [1, -1, 2, 0.5]}
tensors:
  u: T[X, Y, Z, 4] boundary(RULES, none)
  v: T[X, Y, Z, 4]
  steps: i32 = 3
types: {T: f32}
kernels:
  table: ["v[x,y,z,q] = h[q] * u[x-c[q,0], y+c[q,1], z-c[q,1], q]"]
  window: ["v[x,y,z,q] = sum[0 <= k < 5](u[x+k-2, y, z+1, q] - k * u[x, 1-k+y, z, q])"]
  far: ["v[x,y,z,q] = u[x+7, y-23, z+2, q] + x * u[x-1, y+1, z-1, 3-q] + u[1, y, 0, q]"]
  sweeps:
    - repeat: steps
      do: |
        v[x,y,z,q] = u[x-1,y,z,q] - u[x,y+1,z,q] + u[x,y,z-1,3-q]
        u[x,y,z,q] = 0.25 * (v[x,y,z,q] + u[x+1,y-1,z+1,q])
"""


@pytest.mark.parametrize("seed", range(200 if LONG else 3))
def test_shifts_cross_the_edges_of_sub_lattices_and_blocks(seed):
    draw = random.Random(seed)
    rules = ", ".join(draw.choices(["periodic", "periodic", "antiperiodic", "constant(2)"], k=3))
    kernel = ["table", "far", "window", "sweeps"][seed % 4]
    layout = ["lanes16", "lanes8+split", "blocks2", "lanes4+padded", "lanes6"][seed % 5]
    shape = draw.choice([2, 6, 12, 66]), draw.choice([4, 6, 20]), draw.choice([4, 6, 10]), 4
    values = np.random.default_rng(seed).random((2, *shape))
    dtype = draw.choice([np.float32, np.float64, np.complex64])
    u = (values[0] + 1j * values[1] if dtype == np.complex64 else values[0]).astype(dtype)
    text = SHIFTS.replace("RULES", rules)
    spec = tilewright.loads(text, device=DEVICE, layout=layout)
    tensors = spec.allocate("v", u=u)
    assert "copied" not in spec[kernel].explain(**tensors)
    assert_close(spec[kernel](**tensors), tilewright.loads(text, reference=True)[kernel](u=u))


def test_sub_lattices_share_out_as_few_axes_as_they_can():
    def strides(layout, **sizes):
        spec = tilewright.loads(SHIFTS.replace("RULES", "periodic, clamp, periodic"), layout=layout)
        said = spec["table"].explain(**spec.allocate("u", "v", **sizes))
        return "copied" if "copied" in said else said.split("strides ")[1].split()[0]

    assert strides("lanes16", X=8, Y=3, Z=10) == "2,320,1,64,16"
    assert strides("lanes16", X=3, Y=5, Z=7) == strides("rows", X=3, Y=5, Z=7)
    assert strides("lanes4", X=3, Y=8, Z=5) == "copied"


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("options", ["", "+split+padded"])
def test_values_go_in_and_out_and_reach_the_evaluator(order, options):
    spec = load(layout=order + options, reference=True)
    arrays = draw_arrays("copy", 3, 64)
    tensors = spec.allocate(**arrays)
    assert tensors["v"].layout == order + options
    assert_close(spec["copy"](**tensors), expect("copy", arrays))
    tensors["w"].write(arrays["v"].real[::-1].astype(">f8"))
    np.testing.assert_array_equal(tensors["w"].numpy(), arrays["v"].real[::-1] + 0j, strict=True)


def test_tensors_are_swapped_shared_and_left_out():
    spec = load(layout="blocks8+split")
    arrays = draw_arrays("product")
    tensors = spec.allocate("w", **arrays)
    u, v, w = (tensors[name] for name in "uvw")
    assert "blocks8+split, strides 128,64,1,32,16 in reals" in spec["product"].explain(**tensors)
    assert spec["product"](u=u, v=v, w=w)["w"] is w
    spec["product"](u=u, v=w, w=v)
    spec["product"](u=u, v=v, w=v)
    made = spec["product"](u=u, v=v)["w"]
    assert (made.layout, made.shape, made.dtype) == (v.layout, (3, 16, 2), np.complex64)
    for _ in range(4):
        arrays["v"] = expect("product", arrays)["w"]
    assert_close({"w": made}, {"w": arrays["v"]})


def test_a_kernel_that_cannot_use_blocks_copies_them():
    spec, arrays = load(layout="blocks8+split"), draw_arrays("inside")
    tensors = spec.allocate(**arrays)
    assert "w is copied at each run" in spec["inside"].explain(**tensors)
    assert_close(spec["inside"](**tensors), expect("inside", arrays))


def test_a_long_loop_converts_and_a_short_one_does_not():
    spec, arrays = load(layout="rows+split"), draw_arrays("relax")
    assert "a longer loop would convert: u, v, w," in spec["relax"].explain(**arrays, steps=2)
    said = spec["relax"].explain(**arrays, steps=40)
    assert "converted on entry and exit: u, v, w," in said
    assert "layout of old: rows+split" in said
    kernel = "relax" if LONG else "smooth"
    arrays = draw_arrays(kernel)
    for steps in (17, 2) if LONG or DEVICE == "cpu" else (17,):
        arrays["v"] += 1
        expected = expect(kernel, arrays, steps=steps)
        assert_close(spec[kernel](**arrays, steps=steps), expected)


def test_a_loop_runs_in_place_if_there_is_no_memory_for_its_copies():
    text = "tensors: {v: 'f32[2048, 4096, 2]', steps: i32}\nequations:\n"
    text += "  - repeat: steps\n    do: ['v[x,y,a] += 1']"
    spec, v = tilewright.loads(text, layout="soa"), np.zeros((2048, 4096, 2), np.float32)
    assert "converted on entry" in spec.explain(v=v, steps=17)
    for steps in (17, 1):
        spec(v=v, steps=steps)
    limits = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + v.nbytes // 2, limits[1]))
    try:
        spec(v=v, steps=17)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
    assert (v == 35).all()


def test_what_is_not_converted():
    def said(kernel="relax", steps=100, x=64, **options):
        return load(**options)[kernel].explain(X=x, Y=256, steps=steps)

    assert "converted on entry" in said()
    assert "convert" not in said(layout="dense")
    assert "convert" not in said(x=1)
    assert "convert" not in said("march")
    assert "convert" not in said(memory="1M")
    waves = tilewright.load(SPECS / "stencils/acoustic.yaml")
    assert "convert" not in waves.explain(STEPS=100, X=16)
    flow = tilewright.load(SPECS / "fluids/lattice-boltzmann.yaml")["d2q9"]
    assert "would convert: f9" in flow.explain(M=64, N=128, steps=1)
    assert "convert" not in flow.explain(M=63, N=128, steps=1)


def test_the_model_follows_the_spec():
    def layout(tensor, equation, **sizes):
        text = f"sizes: {{M: 64, N: 256}}\ntensors:\n  a: {tensor}\nequations: ['{equation}']"
        return tilewright.loads(text, device=DEVICE).allocate("a", **sizes)["a"].layout

    assert layout("f64[M, N]", "a[i,j] += 1") == "dense"
    assert layout("f64[M, N] periodic", "a[i,j] += a[i-1,j]") == "dense+padded"
    flat = layout("c64[N, 3, 3]", "a[i,j,k] += 1")
    assert flat.startswith("blocks" if DEVICE == "cpu" else "soa")


@pytest.mark.parametrize(
    ("change", "spreads"),
    [
        ({}, True),
        ({"[x+1,y-e[1],1-a]": "[x,y,a]"}, True),
        ({"X: 48": "X: 47"}, False),
        ({"periodic": "mirror"}, False),
        ({"y-e[1]": "y-n"}, False),
        ({"y-e[1]": "2*y"}, False),
        ({"y-e[1]": "t"}, False),
        ({"1-a]": "1-a] for 1 <= x < X"}, False),
        ({"= u[x+1,y-e[1],1-a]": "= sum[0 <= k < 3](u[k,y,a])"}, False),
        ({"v[x,y,a]": "v[X-1-x,y,a]"}, False),
        ({"c64[X, Y, 18, 2]": "c64[Y, X, 18, 2]"}, False),
        ({"c64[X, Y, 18, 2]": "c128[X, Y, 18, 2]"}, False),
    ],
)
def test_the_model_spreads_lanes_where_rows_waste_them_and_every_kernel_can_follow(change, spreads):
    text = """
    sizes: {X: 48, Y: 9}
    constants: {e: [0, 1]}
    tensors:
      u: c64[X, Y, 2] periodic
      v: c64[X, Y, 2]
      many: c64[X, Y, 18, 2]
      n: i32 = 1
    equations:
      - repeat: 0 <= t < 2
        do: |
          v[x,y,a] = u[x+1,y-e[1],1-a]
    """
    for old, new in change.items():
        text = text.replace(old, new)
    assert tilewright.loads(text).allocate("v")["v"].layout.startswith("lanes") == spreads


def test_bad_requests():
    spec = load()
    for layout in ["rowz", "blocks", "blocks1", "lanes", "soa+", "aos+split+split"]:
        with pytest.raises(tilewright.Error, match=r"unknown layout .*; choose auto"):
            load(layout=layout)
    with pytest.raises(tilewright.Error, match="'steps' is not a tensor with axes"):
        spec.allocate("steps")
    v = spec.allocate("v")["v"]
    with pytest.raises(tilewright.Error, match="does not have the tensor's shape"):
        v.write(np.zeros(3))
    with pytest.raises(tilewright.Error, match="only by a copy"):
        v.__array__(copy=False)
    with pytest.raises(tilewright.Error, match="positive number of seconds"):
        spec["product"].tune_layout(0)
