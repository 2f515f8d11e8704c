description: Matrix products, in any of the four floating types.
sizes: {M: 1024, N: 1024, K: 1024}
types: {T: f64}
tensors:
  A: T[M, K]
  B: T[K, N]
  C: T[M, N]
  G: T[K, K]
  alpha: T = 1
  beta: T = 1
kernels:
  product:
    - C[i,j] = A[i,k] * B[k,j]
  gemm:
    - C[i,j] = alpha * A[i,k] * B[k,j] + beta * C[i,j]
  gram:
    - G[k,l] = conj(A[i,k]) * A[i,l]
