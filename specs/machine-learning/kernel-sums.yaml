description: >
  Sums of a Gaussian kernel at M targets over N weighted sources, in D dimensions. `gaussian` is the
  product of the kernel matrix with a vector. `log_density` is its logarithm for positive weights,
  as in a mixture model or a Sinkhorn step, and does not underflow far from the sources.
sizes: {M: 16384, N: 16384, D: 3}
types: {T: f32}
tensors:
  x: T[M, D]
  y: T[N, D]
  weight: T[N]
  log_weight: T[N]
  total: T[M]
  log_total: T[M]
  sigma: T = 1
kernels:
  gaussian: |
    r2[i,j] = sum[c]((x[i,c] - y[j,c])^2)
    total[i] = exp(-r2[i,j] / (2 * sigma^2)) * weight[j]
  log_density: |
    r2[i,j] = sum[c]((x[i,c] - y[j,c])^2)
    log_total[i] = logsumexp[j](log_weight[j] - r2[i,j] / (2 * sigma^2))
