description: >
  Softened gravity among N bodies, with G = 1. `accelerations` is the classic N-body kernel, 20
  flops a pair by convention. `field` adds each body's potential, and `step` is one leapfrog step,
  which needs the accelerations of the present positions in `a` and leaves the new ones there.
sizes: {N: 16384}
types: {T: f32}
tensors:
  x: T[N, 3]
  v: T[N, 3]
  m: T[N]
  a: T[N, 3]
  potential: T[N]
  dt: T = 0.001
  eps2: T = 1e-4  # the softening length, squared
kernels:
  accelerations: |
    d[i,j,c] = x[j,c] - x[i,c]
    r2[i,j] = d[i,j,c] * d[i,j,c] + eps2
    a[i,c] = m[j] * d[i,j,c] * rsqrt(r2[i,j])^3
  field: |
    d[i,j,c] = x[j,c] - x[i,c]
    inverse[i,j] = rsqrt(d[i,j,c] * d[i,j,c] + eps2)
    a[i,c] = m[j] * d[i,j,c] * inverse[i,j]^3
    potential[i] = -sum[j where j != i](m[j] * inverse[i,j])
  step: |
    v[i,c] += dt/2 * a[i,c]
    x[i,c] += dt * v[i,c]
    call accelerations()
    v[i,c] += dt/2 * a[i,c]
