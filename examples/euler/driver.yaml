description: >
  The arithmetic of example-euler beside the steps of euler.yaml, in a unit cube.
sizes: {X: 64, Y: 64, Z: 64}
tensors:
  U: f64[5, X, Y, Z]
  time: f64 = 0
  blown: f64 # the time up to which the source has been added
  totals: f64[5]
  error: f64
  field: f64[X, Y]
constants:
  gamma: 1.4
  radius: 0.08 # of the source, which fades to its edge
  mass_rate: 100 # at its centre, for a unit of volume
  energy_rate: 2000
functions:
  at(i, n): (i + 0.5) / n - 0.5
  crest(x, y, z, t): 1 + 0.2 * sin(2 * pi * (x + y + z - 1.75 * t))
kernels:
  # A cool disc at rest in thin gas of the same pressure. The wind breaks out along its axis.
  disc: |
    rho[j] = 1 + 7 * exp(-(at(j, Y) / 0.08)^2) for 0 <= j < Y
    U[c,i,j,k] = if(c == 0, rho[j], if(c == 4, 0.5 / (gamma - 1), 0))
  blow: |
    r2[i,j,k] = at(i, X)^2 + at(j, Y)^2 + at(k, Z)^2 for 0 <= i < X, 0 <= j < Y, 0 <= k < Z
    share[i,j,k] = (time - blown) * max(1 - r2[i,j,k] / radius^2, 0)^2
    U[c,i,j,k] += [mass_rate, 0, 0, 0, energy_rate][c] * share[i,j,k]
    blown = time

  # A wave of density, carried at the velocity (1, 0.5, 0.25) under a pressure of 1.
  wave: |
    rho[i,j,k] = crest(at(i, X), at(j, Y), at(k, Z), 0) for 0 <= i < X, 0 <= j < Y, 0 <= k < Z
    U[c,i,j,k] = rho[i,j,k] * [1, 1, 0.5, 0.25, 0.65625][c] + (c == 4) / (gamma - 1)
  compare: |
    error = sum[i,j,k](abs(U[0,i,j,k] - crest(at(i, X), at(j, Y), at(k, Z), time))) / (X * Y * Z)

  add_up: |
    totals[c] = sum[i,j,k](U[c,i,j,k]) / (X * Y * Z)
  slice: |
    field[i,j] = log(U[0, i, j, Z // 2])
