description: >
  Acoustic waves in three dimensions, of order 8 in space and 2 in time. `u` and `before` hold the
  last two time levels, which are zero outside the grid, and `courant2` is (speed * dt / dx)^2,
  stable up to 0.2. Each source adds its column of `wavelet` at a grid point, and each receiver
  records one into its column of `trace`.
sizes: {X: 256, Y: 256, Z: 256, STEPS: 16, SOURCES: 4, RECEIVERS: 64}
types: {T: f32}
tensors:
  u: T[X, Y, Z] zero
  before: T[X, Y, Z]
  after: T[X, Y, Z] temp
  courant2: T[X, Y, Z]
  source: i32[SOURCES, 3]
  wavelet: T[STEPS, SOURCES]
  receiver: i32[RECEIVERS, 3]
  trace: T[STEPS, RECEIVERS]
constants:
  w: [-1/560, 8/315, -1/5, 8/5, -205/72, 8/5, -1/5, 8/315, -1/560]
equations:
  - repeat: 0 <= t < STEPS
    do: |
      laplacian[x,y,z] = w[k] * (u[x+k-4,y,z] + u[x,y+k-4,z] + u[x,y,z+k-4])
      after[x,y,z] = 2*u[x,y,z] - before[x,y,z] + courant2[x,y,z] * laplacian[x,y,z]
      after[source[s,0], source[s,1], source[s,2]] += wavelet[t,s]
      trace[t,r] = u[receiver[r,0], receiver[r,1], receiver[r,2]]
      before[x,y,z] = u[x,y,z]
      u[x,y,z] = after[x,y,z]
