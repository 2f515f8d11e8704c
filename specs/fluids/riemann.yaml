description: >
  The Euler equations of an ideal gas in a rectangle of square cells with zero-gradient edges, by
  the scheme of euler.yaml. U holds the density, the two momenta and the energy. `quadrants` sets up
  a Riemann problem from four states (density, two velocities, pressure): lower left, upper left,
  lower right, upper right. `advance` takes `steps` steps, or fewer if `time` reaches `end` first.
sizes: {X: 1024, Y: 1024}
types: {T: f64}
tensors:
  U: T[4, X, Y]
  states: T[2, 2, 4]
  q: T[4, X, Y] boundary(none, clamp, clamp)
  next: T[4, X, Y]
  U1: T[4, X, Y] temp
  U2: T[4, X, Y] temp
  time: T = 0
  end: T = 1e30
  steps: i64 = 1
  dx: T = 0.001
  cfl: T = 0.4
  alpha: T temp
  dt: T temp
  keep: T temp
constants: {gamma: 1.4, eps: 1e-6}
functions:
  pressure(volume, mx, my, E): (gamma - 1) * (E - 0.5 * (mx^2 + my^2) * volume)
  # Six times the value between c and d, leaning to the left. The weights share one denominator.
  weno(a, b, c, d, e):
    - s0 = (eps + 13/12 * (a - 2*b + c)^2 + 1/4 * (a - 4*b + 3*c)^2)^2
    - s1 = (eps + 13/12 * (b - 2*c + d)^2 + 1/4 * (b - d)^2)^2
    - s2 = (eps + 13/12 * (c - 2*d + e)^2 + 1/4 * (3*c - 4*d + e)^2)^2
    - w0 = s1 * s2
    - w1 = 6 * s0 * s2
    - w2 = 3 * s0 * s1
    - (w0 * (2*a - 7*b + 11*c) + w1 * (5*c - b + 2*d) + w2 * (2*c + 5*d - e)) / (w0 + w1 + w2)
kernels:
  quadrants: |
    s[n,i,j] = states[2*i >= X, 2*j >= Y, n] for 0 <= i < X, 0 <= j < Y
    E[i,j] = s[3,i,j] / (gamma - 1) + 0.5 * s[0,i,j] * (s[1,i,j]^2 + s[2,i,j]^2)
    U[c,i,j] = [s[0,i,j], s[0,i,j] * s[1,i,j], s[0,i,j] * s[2,i,j], E[i,j]][c]

  advance:
    - repeat: steps
      while: time < end
      do: |
        P[i,j] = pressure(1 / U[0,i,j], U[1,i,j], U[2,i,j], U[3,i,j])
        m[i,j] = max(abs(U[1,i,j]), abs(U[2,i,j]))
        alpha = max[i,j]((m[i,j] + sqrt(gamma * P[i,j] * U[0,i,j])) / U[0,i,j])
        dt = min(cfl * dx / alpha, end - time)
        keep = 0
        call stage(q=U, next=U1)
        keep = 3/4
        call stage(q=U1, next=U2)
        keep = 1/3
        call stage(q=U2, next=U)
        time += dt

  # next = keep U + (1 - keep) (q + dt dq/dt).
  # Fx[c,i,j] is 12 times the flux between cells i and i + 1.
  stage: |
    r[i,j] = 1 / q[0,i,j]
    u[i,j] = q[1,i,j] * r[i,j]
    v[i,j] = q[2,i,j] * r[i,j]
    p[i,j] = pressure(r[i,j], q[1,i,j], q[2,i,j], q[3,i,j])

    f[c,i,j] = q[c,i,j] * u[i,j] + p[i,j] * [0, 1, 0, u[i,j]][c]
    g[c,i,j] = q[c,i,j] * v[i,j] + p[i,j] * [0, 0, 1, v[i,j]][c]
    fp[c,i,j] = f[c,i,j] + alpha * q[c,i,j]
    fm[c,i,j] = f[c,i,j] - alpha * q[c,i,j]
    gp[c,i,j] = g[c,i,j] + alpha * q[c,i,j]
    gm[c,i,j] = g[c,i,j] - alpha * q[c,i,j]

    Fx[c,i,j] = (weno(fp[c,i-2,j], fp[c,i-1,j], fp[c,i,j], fp[c,i+1,j], fp[c,i+2,j]) +
                 weno(fm[c,i+3,j], fm[c,i+2,j], fm[c,i+1,j], fm[c,i,j], fm[c,i-1,j]))
    Fy[c,i,j] = (weno(gp[c,i,j-2], gp[c,i,j-1], gp[c,i,j], gp[c,i,j+1], gp[c,i,j+2]) +
                 weno(gm[c,i,j+3], gm[c,i,j+2], gm[c,i,j+1], gm[c,i,j], gm[c,i,j-1]))

    outflow[c,i,j] = (Fx[c,i,j] - Fx[c,i-1,j]) + (Fy[c,i,j] - Fy[c,i,j-1])
    next[c,i,j] = keep * U[c,i,j] + (1 - keep) * (q[c,i,j] - dt / (12 * dx) * outflow[c,i,j])
