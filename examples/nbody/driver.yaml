description: What gravity conserves, summed in double precision.
sizes: {N: 4096}
tensors:
  v: f32[N, 3]
  m: f32[N]
  potential: f32[N]
  energy: f64
  momentum: f64[3]
equations: |
  energy = sum[i](f64(m[i]) * (sum[c](v[i,c]^2) + potential[i])) / 2
  momentum[c] = f64(m[i]) * v[i,c]
