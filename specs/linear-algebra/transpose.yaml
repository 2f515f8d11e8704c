description: Transposes of a matrix and of a four-index tensor, with a formula fused in.
sizes: {M: 4096, N: 4096, P: 64}
types: {T: f64}
tensors:
  A: T[M, N]
  B: T[N, M]
  X: T[P, P, P, P]
  Y: T[P, P, P, P]
kernels:
  transpose:
    - B[j,i] = A[i,j]
  adjoint:
    - B[j,i] = conj(A[i,j])
  antisymmetrize:
    - Y[p,q,r,s] = X[p,r,q,s] - X[p,s,q,r]
