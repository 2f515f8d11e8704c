description: >
  The algebra of a conjugate-gradient solve of (1 - kappa D) x = b, where D is the Dslash of
  specs/lattice/wilson.yaml. Q = gamma5 (1 - kappa D) is Hermitian, so the solver minimises the
  residual r of Q x = gamma5 b, which is as long as that of the problem itself.
sizes: {X: 8, Y: 8, Z: 8, T: 8}
tensors:
  noise: c128[X, Y, Z, T, 4, 2, 3]
  U: c128[X, Y, Z, T, 4, 3, 3]
  b: c128[X, Y, Z, T, 4, 3]
  x: c128[X, Y, Z, T, 4, 3]
  r: c128[X, Y, Z, T, 4, 3]
  p: c128[X, Y, Z, T, 4, 3]
  psi: c128[X, Y, Z, T, 4, 3]
  hopped: c128[X, Y, Z, T, 4, 3]  # D psi
  image: c128[X, Y, Z, T, 4, 3]   # Q psi
  kappa: f64 = 0.12
  slope: f64   # |Q r|^2
  misfit: f64  # |r|^2
constants:
  gamma5: [1, 1, -1, -1]
  epsilon:
    - [[0, 0, 0], [0, 0, 1], [0, -1, 0]]
    - [[0, 0, -1], [0, 0, 0], [1, 0, 0]]
    - [[0, 1, 0], [-1, 0, 0], [0, 0, 0]]
kernels:
  # Two orthonormal rows from the noise, and the third that makes the determinant 1.
  links: |
    first[i,j,k,t,mu,c] = noise[i,j,k,t,mu,0,c] * rsqrt(sum[d](abs2(noise[i,j,k,t,mu,0,d])))
    overlap[i,j,k,t,mu] = conj(first[i,j,k,t,mu,c]) * noise[i,j,k,t,mu,1,c]
    rest[i,j,k,t,mu,c] = noise[i,j,k,t,mu,1,c] - overlap[i,j,k,t,mu] * first[i,j,k,t,mu,c]
    second[i,j,k,t,mu,c] = rest[i,j,k,t,mu,c] * rsqrt(sum[d](abs2(rest[i,j,k,t,mu,d])))
    third[i,j,k,t,mu,c] = conj(epsilon[c,d,e] * first[i,j,k,t,mu,d] * second[i,j,k,t,mu,e])
    U[i,j,k,t,mu,a,c] = [first[i,j,k,t,mu,c], second[i,j,k,t,mu,c], third[i,j,k,t,mu,c]][a]
  # Follows the Dslash.
  complete: |
    image[i,j,k,t,s,a] = gamma5[s] * (psi[i,j,k,t,s,a] - kappa * hopped[i,j,k,t,s,a])
  # With image = Q x.
  restart: |
    r[i,j,k,t,s,a] = gamma5[s] * b[i,j,k,t,s,a] - image[i,j,k,t,s,a]
    misfit = sum[i,j,k,t,s,a](abs2(r[i,j,k,t,s,a]))
  # With image = Q r. The first p and slope are zero.
  turn: |
    latest = sum[i,j,k,t,s,a](abs2(image[i,j,k,t,s,a]))
    p[i,j,k,t,s,a] = image[i,j,k,t,s,a] + if(slope > 0, latest / slope, 0) * p[i,j,k,t,s,a]
    slope = latest
  # With image = Q p.
  step: |
    length = slope / sum[i,j,k,t,s,a](abs2(image[i,j,k,t,s,a]))
    x[i,j,k,t,s,a] += length * p[i,j,k,t,s,a]
    r[i,j,k,t,s,a] -= length * image[i,j,k,t,s,a]
    misfit = sum[i,j,k,t,s,a](abs2(r[i,j,k,t,s,a]))
