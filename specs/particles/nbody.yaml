description: >
  One symplectic Euler step of N bodies under softened gravity, with G = 1. No N x N array is
  stored.
sizes: {N: 16384}
types: {T: f32}
tensors:
  x: T[N, 3]
  v: T[N, 3]
  m: T[N]
  dt: T = 0.001
  eps2: T = 1e-4  # the softening length, squared
equations:
  - d[i,j,c] = x[j,c] - x[i,c]
  - r2[i,j] = d[i,j,c] * d[i,j,c] + eps2
  - a[i,c] = m[j] * d[i,j,c] * rsqrt(r2[i,j])^3
  - v[i,c] += dt * a[i,c]
  - x[i,c] += dt * v[i,c]
