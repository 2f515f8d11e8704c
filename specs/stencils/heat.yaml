description: >
  The heat equation by explicit steps on a plate and in a block, whose edges keep their values.
  `rate` is diffusivity * dt / dx^2; the steps are stable up to 1/4 on a plate and 1/6 in a block.
sizes: {M: 4096, N: 4096, X: 256, Y: 256, Z: 256}
types: {T: f64}
tensors:
  plate: T[M, N]
  block: T[X, Y, Z]
  rate: T = 0.125
  steps: i32 = 32
kernels:
  step2: |
    plate[i,j] += rate * (plate[i-1,j] + plate[i+1,j] + plate[i,j-1] + plate[i,j+1]
                          - 4*plate[i,j]) for interior
  step3: |
    block[i,j,k] += rate * (block[i-1,j,k] + block[i+1,j,k] + block[i,j-1,k] + block[i,j+1,k]
                            + block[i,j,k-1] + block[i,j,k+1] - 6*block[i,j,k]) for interior
  heat2:
    - repeat: steps
      do: [call step2()]
  heat3:
    - repeat: steps
      do: [call step3()]
