description: >
  The product of two 3x3 complex matrices at every site of a lattice: 198 flops a site, and 216
  bytes in c64.
sizes: {X: 32, Y: 32, Z: 32, T: 32}
types: {C: c64}
tensors:
  u: C[X, Y, Z, T, 3, 3]
  v: C[X, Y, Z, T, 3, 3]
  w: C[X, Y, Z, T, 3, 3]
equations: |
  w[x,y,z,t,a,b] = u[x,y,z,t,a,c] * v[x,y,z,t,c,b]
