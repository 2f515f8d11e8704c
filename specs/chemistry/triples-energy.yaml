description: >
  A tile's share of a triples energy: a sum over a virtual orbital less a sum over an occupied one,
  squared, divided by the orbital energy gap and added up. The six-index w is never stored. The
  whole (T) correction has such a pair of terms for each permutation of (i,a), (j,b) and (k,c).
sizes: {O: 16, V: 20}  # occupied and virtual orbitals in the tile
tensors:
  t2: f64[O, O, V, V]
  ovvv: f64[O, V, V, V]  # (ia|bd)
  ovoo: f64[O, V, O, O]  # (ia|jl)
  eo: f64[O]             # orbital energies
  ev: f64[V]
  energy: f64
equations:
  - w[i,j,k,a,b,c] = ovvv[i,a,b,d] * t2[k,j,c,d] - ovoo[i,a,j,l] * t2[l,k,b,c]
  - gap[i,j,k,a,b,c] = eo[i] + eo[j] + eo[k] - ev[a] - ev[b] - ev[c]
  - energy = sum[i,j,k,a,b,c](w[i,j,k,a,b,c]^2 / gap[i,j,k,a,b,c])
