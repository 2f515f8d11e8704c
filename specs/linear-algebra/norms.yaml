description: Norms of a matrix, and of its rows and columns.
sizes: {M: 4096, N: 4096}
types: {T: f64}
tensors:
  A: T[M, N]
  norm: T
  row_norm: T[M]
  column_norm: T[N]
kernels:
  frobenius:
    - norm = sqrt(sum[i,j](abs2(A[i,j])))
  largest:
    - norm = max[i,j](abs(A[i,j]))
  rows:
    - row_norm[i] = sqrt(sum[j](abs2(A[i,j])))
  columns:
    - column_norm[j] = sqrt(sum[i](abs2(A[i,j])))
