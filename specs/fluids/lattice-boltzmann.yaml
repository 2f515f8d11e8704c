description: >
  Lattice Boltzmann flow in a periodic box, with the D2Q9 and D3Q19 velocities. Each step streams
  the populations, then relaxes them towards equilibrium at the rate `omega` (BGK collisions).
  The viscosity is (1/omega - 1/2) / 3.
sizes: {M: 1536, N: 1536, X: 112, Y: 112, Z: 112}
types: {T: f64}
tensors:
  f9: T[9, M, N] periodic
  f19: T[19, X, Y, Z] periodic
  omega: T = 1.6
  steps: i32 = 16
constants:
  c9: [[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1], [1, 1], [-1, -1], [1, -1], [-1, 1]]
  w9: [4/9, 1/9, 1/9, 1/9, 1/9, 1/36, 1/36, 1/36, 1/36]
  c19: [[0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1],
        [1, 1, 0], [-1, -1, 0], [1, -1, 0], [-1, 1, 0], [1, 0, 1], [-1, 0, -1],
        [1, 0, -1], [-1, 0, 1], [0, 1, 1], [0, -1, -1], [0, 1, -1], [0, -1, 1]]
  w19: [1/3, 1/18, 1/18, 1/18, 1/18, 1/18, 1/18,
        1/36, 1/36, 1/36, 1/36, 1/36, 1/36, 1/36, 1/36, 1/36, 1/36, 1/36, 1/36]
functions:
  equilibrium(weight, density, along, speed2):
    weight * density * (1 + 3*along + 4.5*along^2 - 1.5*speed2)
kernels:
  d2q9:
    - repeat: steps
      do: |
        g[q,x,y] = f9[q, x - c9[q,0], y - c9[q,1]] for 0 <= x < M, 0 <= y < N
        rho[x,y] = sum[q](g[q,x,y])
        v[d,x,y] = c9[q,d] * g[q,x,y] / rho[x,y]
        v2[x,y] = v[d,x,y] * v[d,x,y]
        cv[q,x,y] = c9[q,d] * v[d,x,y]
        f9[q,x,y] = g[q,x,y] + omega * (equilibrium(w9[q], rho[x,y], cv[q,x,y], v2[x,y]) - g[q,x,y])
  d3q19:
    - repeat: steps
      do: |
        g[q,x,y,z] = f19[q, x - c19[q,0], y - c19[q,1], z - c19[q,2]]
                     for 0 <= x < X, 0 <= y < Y, 0 <= z < Z
        rho[x,y,z] = sum[q](g[q,x,y,z])
        v[d,x,y,z] = c19[q,d] * g[q,x,y,z] / rho[x,y,z]
        v2[x,y,z] = v[d,x,y,z] * v[d,x,y,z]
        cv[q,x,y,z] = c19[q,d] * v[d,x,y,z]
        f19[q,x,y,z] = g[q,x,y,z] + omega *
                       (equilibrium(w19[q], rho[x,y,z], cv[q,x,y,z], v2[x,y,z]) - g[q,x,y,z])
