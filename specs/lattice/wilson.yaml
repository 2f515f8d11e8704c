description: >
  The Wilson hopping term (Dslash) on a periodic lattice, in the DeGrand-Rossi basis:
  out(x) = sum over mu of (1 - gamma_mu) U_mu(x) psi(x + mu) + (1 + gamma_mu) U_mu(x - mu)^+ psi(x - mu).
  The indices are the site x, y, z, t, the direction mu, spins s and r, and colours a and b.
sizes: {X: 32, Y: 32, Z: 32, T: 32}
types: {C: c64}
tensors:
  U: C[X, Y, Z, T, 4, 3, 3] periodic
  psi: C[X, Y, Z, T, 4, 3] periodic
  out: C[X, Y, Z, T, 4, 3]
constants:
  e: [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
  one: [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
  gamma:
    - [[0, 0, 0, 1j], [0, 0, 1j, 0], [0, -1j, 0, 0], [-1j, 0, 0, 0]]
    - [[0, 0, 0, -1], [0, 0, 1, 0], [0, 1, 0, 0], [-1, 0, 0, 0]]
    - [[0, 0, 1j, 0], [0, 0, 0, -1j], [-1j, 0, 0, 0], [0, 1j, 0, 0]]
    - [[0, 0, 1, 0], [0, 0, 0, 1], [1, 0, 0, 0], [0, 1, 0, 0]]
equations: |
  out[x,y,z,t,s,a] = sum[mu](
      (one[s,r] - gamma[mu,s,r]) * U[x,y,z,t,mu,a,b]
          * psi[x+e[mu,0], y+e[mu,1], z+e[mu,2], t+e[mu,3], r, b]
    + (one[s,r] + gamma[mu,s,r]) * conj(U[x-e[mu,0], y-e[mu,1], z-e[mu,2], t-e[mu,3], mu, b, a])
          * psi[x-e[mu,0], y-e[mu,1], z-e[mu,2], t-e[mu,3], r, b])
