description: >
  One explicit step of du/dt = -nu * laplacian(laplacian(u)) on a grid of unit spacing, stable for
  nu * dt up to 1/32. The first Laplacian is fused into the second. The two outermost rows and
  columns of `next` are left as they are.
sizes: {X: 4096, Y: 4096}
types: {T: f64}
tensors:
  u: T[X, Y]
  next: T[X, Y]
  nu_dt: T = 0.01
equations: |
  lap[i,j] = u[i-1,j] + u[i+1,j] + u[i,j-1] + u[i,j+1] - 4*u[i,j]
  next[i,j] = u[i,j] - nu_dt * (lap[i-1,j] + lap[i+1,j] + lap[i,j-1] + lap[i,j+1] - 4*lap[i,j])
              for interior
