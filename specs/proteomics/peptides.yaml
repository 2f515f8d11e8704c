description: >
  Database search of tandem mass spectra. `windows` finds, by bisection, the peptides whose mass is
  within a tolerance of each spectrum's precursor. `search` scores each of those by the sum of the
  spectrum's binned intensities at the peptide's fragments, and keeps the best (-1 if there is none).
sizes: {S: 4096, B: 2048, P: 200000, F: 5000000}  # spectra, bins, peptides and fragments
types: {T: f32}
tensors:
  precursor: f64[S]  # neutral masses, in daltons
  mass: f64[P]  # rising
  tolerance: f64 = 3
  low: i32[S]  # the window of spectrum s is the peptides from low[s] up to high[s]
  high: i32[S]
  intensity: T[S, B]
  first: i32[P+1]  # peptide p has the fragments from first[p] up to first[p+1]
  bin: i32[F]
  best: i32[S]
  best_score: T[S]
kernels:
  windows:
    - low[s] = 0
    - high[s] = 0
    - repeat: 31 > b >= 0
      do: |
        low[s] += 2**b where low[s] + 2**b <= P
            and mass[low[s] + 2**b - 1] < precursor[s] - tolerance
        high[s] += 2**b where high[s] + 2**b <= P
            and mass[high[s] + 2**b - 1] <= precursor[s] + tolerance
  search: |
    score[s,p] = sum[first[p] <= f < first[p+1]](intensity[s, bin[f]]) for 0 <= p < P
    best[s] = argmax[low[s] <= p < high[s]](score[s,p])
    best_score[s] = if(best[s] >= 0, score[s, best[s]], -inf)
