description: >
  One of the contractions that build a tile of the triples amplitudes in CCSD(T). The result has
  six indices and the sum is short, so a library spends its time moving the result about.
sizes: {O: 16, V: 20}  # occupied and virtual orbitals in the tile
tensors:
  t2: f64[V, V, O, V]
  v2: f64[V, V, O, O]
  t3: f64[V, V, V, O, O, O]
equations:
  - t3[a,b,c,i,j,k] += t2[a,b,i,d] * v2[c,d,j,k]
