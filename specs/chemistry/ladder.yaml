description: >
  The particle-particle ladder of closed-shell CCSD, its costliest term. The integrals (ac|bd) are
  in chemists' order, and the singles enter through tau.
sizes: {O: 10, V: 64}  # occupied and virtual orbitals
tensors:
  t1: f64[O, V]
  t2: f64[O, O, V, V]
  vvvv: f64[V, V, V, V]
  r2: f64[O, O, V, V]
equations:
  - tau[i,j,c,d] = t2[i,j,c,d] + t1[i,c] * t1[j,d]
  - r2[i,j,a,b] += tau[i,j,c,d] * vvvv[a,c,b,d]
