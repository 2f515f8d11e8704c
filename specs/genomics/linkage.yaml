description: >
  Linkage disequilibrium: the pairs of variants whose genotypes have a squared correlation of at least
  `cutoff`, over the samples called at both. A variant is three planes of one bit a sample, each
  within the one before: `called`, `homozygous`, and `two` for two copies of the allele. Bits past
  the last sample are 0. A variant that does not vary gives NaN, which passes no cutoff.
sizes: {V: 2000, W: 40}
tensors:
  called: u64[V, W]
  homozygous: u64[V, W]
  two: u64[V, W]
  cutoff: f64 = 0.2
  first: i32[*]
  second: i32[*]
  value: f64[*]
equations: |
  # Genotypes count as -1, 0 and 1. That leaves the correlation as it is, and takes seven sums.
  n[i,j] = sum[w](popcount(called[i,w] & called[j,w]))
  sxx[i,j] = sum[w](popcount(homozygous[i,w] & called[j,w]))
  syy[i,j] = sum[w](popcount(called[i,w] & homozygous[j,w]))
  sx[i,j] = 2*sum[w](popcount(two[i,w] & called[j,w])) - sxx[i,j]
  sy[i,j] = 2*sum[w](popcount(called[i,w] & two[j,w])) - syy[i,j]
  both[i,j,w] = homozygous[i,w] & homozygous[j,w]
  sxy[i,j] = sum[w](popcount(both[i,j,w])) -
      2*sum[w](popcount(both[i,j,w] & xor(two[i,w], two[j,w])))
  r2[i,j] = f64(n[i,j]*sxy[i,j] - sx[i,j]*sy[i,j])^2 /
      (f64(n[i,j]*sxx[i,j] - sx[i,j]^2) * f64(n[i,j]*syy[i,j] - sy[i,j]^2))
  emit first, second, value = i, j, r2[i,j] where i < j and r2[i,j] >= cutoff
