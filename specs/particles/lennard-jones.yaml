description: >
  The Lennard-Jones force on each of N atoms from all others within a cutoff, with each atom's half
  of the pair energies and of the virial (the sum of r . f over pairs).
sizes: {N: 16384}
types: {T: f32}
tensors:
  x: T[N, 3]
  force: T[N, 3]
  energy: T[N]
  virial: T[N]
  epsilon: T = 1
  sigma: T = 1
  cutoff: T = 2.5
equations: |
  d[i,j,c] = x[i,c] - x[j,c]
  r2[i,j] = d[i,j,c] * d[i,j,c]
  near[i,j] = j != i and r2[i,j] < cutoff^2
  s6[i,j] = (sigma^2 / r2[i,j])^3
  w[i,j] = 24 * epsilon * s6[i,j] * (2 * s6[i,j] - 1)
  force[i,c] = sum[j where near[i,j]](w[i,j] / r2[i,j] * d[i,j,c])
  energy[i] = sum[j where near[i,j]](2 * epsilon * s6[i,j] * (s6[i,j] - 1))
  virial[i] = sum[j where near[i,j]](w[i,j] / 2)
