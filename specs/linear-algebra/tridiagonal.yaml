description: >
  Recurrences on tridiagonal matrices. `count` gives, for each shift, how many eigenvalues of the
  symmetric matrix with diagonal d and off-diagonal e are at most that shift. `bisect` finds all N
  of them in rising order, given bounds that enclose them. `solve` is the Thomas algorithm for B
  systems, with a below the diagonal b and c above it; it does not pivot, so it suits matrices that
  are diagonally dominant or positive definite.
sizes: {N: 2048, S: 2048, B: 4096, HALVINGS: 52}
types: {T: f64}
tensors:
  d: T[N]
  e: T[N-1]
  shift: T[S]
  below: i32[S]
  eigenvalue: T[N]
  least: T = -4
  most: T = 4
  tiny: T = 1e-30  # a pivot smaller than this counts as -tiny
  q: T[S] temp
  low: T[N] temp
  high: T[N] temp
  pivot: T[N] temp
  found: T[N] temp
  a: T[N, B]  # a[0] and c[N-1] have no effect
  b: T[N, B]
  c: T[N, B]
  rhs: T[N, B]
  x: T[N, B]
  ratio: T[N, B] temp
functions:
  guarded(p): if(abs(p) < tiny, -tiny, p)
kernels:
  count:
    - q[s] = guarded(d[0] - shift[s])
    - below[s] = q[s] <= 0
    - repeat: 1 <= t < N
      do:
        - q[s] = guarded(d[t] - shift[s] - e[t-1]^2 / q[s])
        - below[s] += q[s] <= 0
  bisect:
    - low[k] = least
    - high[k] = most
    - repeat: HALVINGS
      do:
        - eigenvalue[k] = (low[k] + high[k]) / 2
        - pivot[k] = guarded(d[0] - eigenvalue[k])
        - found[k] = pivot[k] <= 0
        - repeat: 1 <= t < N
          do:
            - pivot[k] = guarded(d[t] - eigenvalue[k] - e[t-1]^2 / pivot[k])
            - found[k] += pivot[k] <= 0
        - high[k] = eigenvalue[k] where found[k] > k
        - low[k] = eigenvalue[k] where found[k] <= k
    - eigenvalue[k] = (low[k] + high[k]) / 2
  solve:
    - ratio[0,s] = c[0,s] / b[0,s]
    - x[0,s] = rhs[0,s] / b[0,s]
    - repeat: 1 <= t < N
      do:
        - scale[s] = 1 / (b[t,s] - a[t,s] * ratio[t-1,s])
        - x[t,s] = (rhs[t,s] - a[t,s] * x[t-1,s]) * scale[s]
        - ratio[t,s] = c[t,s] * scale[s]
    - repeat: N-1 > t >= 0
      do:
        - x[t,s] -= ratio[t,s] * x[t+1,s]
