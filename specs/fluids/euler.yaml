description: >
  The Euler equations of an ideal gas in a periodic box of cubic cells: finite differences by WENO5
  with global Lax-Friedrichs splitting, and third-order Runge-Kutta. U holds the density, the three
  momenta and the energy. `advance` takes `steps` steps, or fewer if `time` reaches `end` first.
sizes: {X: 128, Y: 128, Z: 128}
types: {T: f64}
tensors:
  U: T[5, X, Y, Z]
  q: T[5, X, Y, Z] boundary(none, periodic, periodic, periodic)
  next: T[5, X, Y, Z]
  U1: T[5, X, Y, Z] temp
  U2: T[5, X, Y, Z] temp
  time: T = 0
  end: T = 1e30
  steps: i64 = 1
  dx: T = 0.01
  cfl: T = 0.3
  alpha: T temp
  dt: T temp
  keep: T temp
constants: {gamma: 1.4, eps: 1e-6}
functions:
  pressure(volume, mx, my, mz, E): (gamma - 1) * (E - 0.5 * (mx^2 + my^2 + mz^2) * volume)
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
  advance:
    - repeat: steps
      while: time < end
      do: |
        P[i,j,k] = pressure(1 / U[0,i,j,k], U[1,i,j,k], U[2,i,j,k], U[3,i,j,k], U[4,i,j,k])
        m[i,j,k] = max(abs(U[1,i,j,k]), max(abs(U[2,i,j,k]), abs(U[3,i,j,k])))
        alpha = max[i,j,k]((m[i,j,k] + sqrt(gamma * P[i,j,k] * U[0,i,j,k])) / U[0,i,j,k])
        dt = min(cfl * dx / alpha, end - time)
        keep = 0
        call stage(q=U, next=U1)
        keep = 3/4
        call stage(q=U1, next=U2)
        keep = 1/3
        call stage(q=U2, next=U)
        time += dt

  # next = keep U + (1 - keep) (q + dt dq/dt).
  # Fx[c,i,j,k] is 12 times the flux between cells i and i + 1.
  stage: |
    r[i,j,k] = 1 / q[0,i,j,k]
    u[i,j,k] = q[1,i,j,k] * r[i,j,k]
    v[i,j,k] = q[2,i,j,k] * r[i,j,k]
    w[i,j,k] = q[3,i,j,k] * r[i,j,k]
    p[i,j,k] = pressure(r[i,j,k], q[1,i,j,k], q[2,i,j,k], q[3,i,j,k], q[4,i,j,k])

    f[c,i,j,k] = q[c,i,j,k] * u[i,j,k] + p[i,j,k] * [0, 1, 0, 0, u[i,j,k]][c]
    g[c,i,j,k] = q[c,i,j,k] * v[i,j,k] + p[i,j,k] * [0, 0, 1, 0, v[i,j,k]][c]
    h[c,i,j,k] = q[c,i,j,k] * w[i,j,k] + p[i,j,k] * [0, 0, 0, 1, w[i,j,k]][c]
    fp[c,i,j,k] = f[c,i,j,k] + alpha * q[c,i,j,k]
    fm[c,i,j,k] = f[c,i,j,k] - alpha * q[c,i,j,k]
    gp[c,i,j,k] = g[c,i,j,k] + alpha * q[c,i,j,k]
    gm[c,i,j,k] = g[c,i,j,k] - alpha * q[c,i,j,k]
    hp[c,i,j,k] = h[c,i,j,k] + alpha * q[c,i,j,k]
    hm[c,i,j,k] = h[c,i,j,k] - alpha * q[c,i,j,k]

    Fx[c,i,j,k] = (
        weno(fp[c,i-2,j,k], fp[c,i-1,j,k], fp[c,i,j,k], fp[c,i+1,j,k], fp[c,i+2,j,k]) +
        weno(fm[c,i+3,j,k], fm[c,i+2,j,k], fm[c,i+1,j,k], fm[c,i,j,k], fm[c,i-1,j,k]))
    Fy[c,i,j,k] = (
        weno(gp[c,i,j-2,k], gp[c,i,j-1,k], gp[c,i,j,k], gp[c,i,j+1,k], gp[c,i,j+2,k]) +
        weno(gm[c,i,j+3,k], gm[c,i,j+2,k], gm[c,i,j+1,k], gm[c,i,j,k], gm[c,i,j-1,k]))
    Fz[c,i,j,k] = (
        weno(hp[c,i,j,k-2], hp[c,i,j,k-1], hp[c,i,j,k], hp[c,i,j,k+1], hp[c,i,j,k+2]) +
        weno(hm[c,i,j,k+3], hm[c,i,j,k+2], hm[c,i,j,k+1], hm[c,i,j,k], hm[c,i,j,k-1]))

    outflow[c,i,j,k] = Fx[c,i,j,k] - Fx[c,i-1,j,k] + Fy[c,i,j,k] - Fy[c,i,j-1,k]
                     + Fz[c,i,j,k] - Fz[c,i,j,k-1]
    next[c,i,j,k] = keep * U[c,i,j,k] + (1 - keep) * (q[c,i,j,k] - dt / (12 * dx) * outflow[c,i,j,k])
