description: >
  Brute-force searches among N points in D dimensions, for each of M queries. `nearest` gives the
  closest point and its squared distance, `within` lists every pair closer than a radius, and
  `histogram` counts the pairs by distance, in B equal bins up to that radius.
sizes: {M: 16384, N: 16384, D: 3, B: 64}
types: {T: f32}
tensors:
  x: T[M, D]
  y: T[N, D]
  closest: i32[M]
  distance2: T[M]
  radius: T = 0.1
  query: i32[*]
  point: i32[*]
  count: i64[B]
kernels:
  nearest: |
    r2[i,j] = sum[c]((x[i,c] - y[j,c])^2)
    closest[i] = argmin[j](r2[i,j])
    distance2[i] = min[j](r2[i,j])
  within: |
    r2[i,j] = sum[c]((x[i,c] - y[j,c])^2)
    emit query, point = i, j where r2[i,j] < radius^2
  histogram: |
    bin[i,j] = sqrt(sum[c]((x[i,c] - y[j,c])^2)) * (B / radius)
    count[i32(bin[i,j])] += 1 where bin[i,j] < B
