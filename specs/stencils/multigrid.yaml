description: >
  The transfers of geometric multigrid, in two and three dimensions. Restriction is by full
  weighting, and prolongation adds the linear interpolant of a correction. The grids hold only
  their inner points, so coarse point i lies on fine point 2*i + 1, and a correction is zero outside.
sizes: {M: 2047, N: 2047, X: 127, Y: 127, Z: 127}
types: {T: f64}
tensors:
  coarse2: T[M, N] zero
  fine2: T[2*M + 1, 2*N + 1]
  coarse3: T[X, Y, Z] zero
  fine3: T[2*X + 1, 2*Y + 1, 2*Z + 1]
constants:
  w: [1/4, 1/2, 1/4]
kernels:
  restrict2: |
    coarse2[i,j] = w[a] * w[b] * fine2[2*i + a, 2*j + b]
  restrict3: |
    coarse3[i,j,k] = w[a] * w[b] * w[c] * fine3[2*i + a, 2*j + b, 2*k + c]
  prolong2: |
    fine2[i,j] += sum[0 <= a < 2, 0 <= b < 2](coarse2[(i-a)//2, (j-b)//2]) / 4
  prolong3: |
    fine3[i,j,k] += sum[0 <= a < 2, 0 <= b < 2, 0 <= c < 2](
                        coarse3[(i-a)//2, (j-b)//2, (k-c)//2]) / 8
