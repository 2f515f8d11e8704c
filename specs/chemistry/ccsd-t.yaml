description: >
  The perturbative triples correction (T) to closed-shell CCSD. The orbitals must make the occupied
  and the virtual block of the Fock matrix diagonal; fov is zero if they are Hartree-Fock orbitals.
  A term of the energy is the same for every order of i, j, k once it is summed over a, b, c, and
  the reverse, so either triple can be kept in order. The two kernels give the same energy.
sizes: {O: 10, V: 100}  # occupied and virtual orbitals
tensors:
  t1: f64[O, V]
  t2: f64[O, O, V, V]
  ovvv: f64[O, V, V, V]  # (ia|bd)
  ovoo: f64[O, V, O, O]  # (ia|jl)
  ovov: f64[O, V, O, V]  # (ia|jb)
  fov: f64[O, V]
  eo: f64[O]             # orbital energies
  ev: f64[V]
  energy: f64
functions:
  # A third of the number of orders of p >= q >= r. Terms with all three equal cancel.
  weight(p, q, r): 2 - (p == q) - (q == r)
kernels:
  # The six orders of w's terms are written out, so that all of them add into one array of V^3.
  occupied: |
    w[i,j,k,a,b,c] = ovvv[i,a,b,d] * t2[k,j,c,d] - ovoo[i,a,j,l] * t2[l,k,b,c]
                   + ovvv[i,a,c,d] * t2[j,k,b,d] - ovoo[i,a,k,l] * t2[l,j,c,b]
                   + ovvv[j,b,a,d] * t2[k,i,c,d] - ovoo[j,b,i,l] * t2[l,k,a,c]
                   + ovvv[j,b,c,d] * t2[i,k,a,d] - ovoo[j,b,k,l] * t2[l,i,c,a]
                   + ovvv[k,c,a,d] * t2[j,i,b,d] - ovoo[k,c,i,l] * t2[l,j,a,b]
                   + ovvv[k,c,b,d] * t2[i,j,a,d] - ovoo[k,c,j,l] * t2[l,i,b,a]
    y[i,j,k,a,b,c] = ovov[i,a,j,b] * t1[k,c] + t2[i,j,a,b] * fov[k,c]
    v[i,j,k,a,b,c] = w[i,j,k,a,b,c] + y[i,j,k,a,b,c] + y[i,k,j,a,c,b] + y[j,k,i,b,c,a]
    z[i,j,k,a,b,c] = 4 * w[i,j,k,a,b,c] + w[i,j,k,b,c,a] + w[i,j,k,c,a,b]
                   - 2 * (w[i,j,k,a,c,b] + w[i,j,k,b,a,c] + w[i,j,k,c,b,a])
    gap[i,j,k,a,b,c] = eo[i] + eo[j] + eo[k] - ev[a] - ev[b] - ev[c]
    energy = sum[0 <= i < O, 0 <= j <= i, 0 <= k <= j, a, b, c](
      weight(i, j, k) * v[i,j,k,a,b,c] * z[i,j,k,a,b,c] / gap[i,j,k,a,b,c])
  # The faster one on a processor: its slices fit a cache, and equal indices share their x.
  virtual: |
    x[a,b,c,i,j,k] = ovvv[i,a,b,d] * t2[k,j,c,d] - ovoo[i,a,j,l] * t2[l,k,b,c]
    w[a,b,c,i,j,k] = x[a,b,c,i,j,k] + x[a,c,b,i,k,j] + x[b,a,c,j,i,k]
                   + x[b,c,a,j,k,i] + x[c,a,b,k,i,j] + x[c,b,a,k,j,i]
    y[a,b,c,i,j,k] = ovov[i,a,j,b] * t1[k,c] + t2[i,j,a,b] * fov[k,c]
    v[a,b,c,i,j,k] = w[a,b,c,i,j,k] + y[a,b,c,i,j,k] + y[a,c,b,i,k,j] + y[b,c,a,j,k,i]
    z[a,b,c,i,j,k] = 4 * w[a,b,c,i,j,k] + w[a,b,c,j,k,i] + w[a,b,c,k,i,j]
                   - 2 * (w[a,b,c,i,k,j] + w[a,b,c,j,i,k] + w[a,b,c,k,j,i])
    gap[a,b,c,i,j,k] = eo[i] + eo[j] + eo[k] - ev[a] - ev[b] - ev[c]
    energy = sum[0 <= a < V, 0 <= b <= a, 0 <= c <= b, i, j, k](
      weight(a, b, c) * v[a,b,c,i,j,k] * z[a,b,c,i,j,k] / gap[a,b,c,i,j,k])
