description: The arithmetic of example-riemann beside the steps of riemann.yaml.
sizes: {X: 256, Y: 256}
tensors:
  U: f64[4, X, Y]
  field: f64[X, Y]
  least: f64
  most: f64
equations: |
  field[i,j] = U[0,i,j]
  least = min[i,j](field[i,j])
  most = max[i,j](field[i,j])
