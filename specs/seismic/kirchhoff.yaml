description: >
  Prestack Kirchhoff time migration of a 2D line. Each point of the image, at a position and a
  two-way vertical time, sums every trace's amplitude at the time from its source down to the point
  and up to its receiver, if that time was recorded and the trace's midpoint is within the aperture.
sizes: {X: 256, Z: 512, R: 2048, S: 1024}  # the image's positions and times; traces and samples
types: {T: f32}
tensors:
  trace: T[R, S]
  source: T[R]  # metres along the line
  receiver: T[R]
  position: T[X]
  velocity: T[Z]  # root-mean-square, in metres a second, down to each time of the image
  image: T[X, Z]
  dt: T = 0.004  # seconds between samples
  dtau: T = 0.004  # and between the times of the image
  aperture: T = 1500
functions:
  leg(tau, offset, v): sqrt(tau^2 / 4 + offset^2 / v^2)
equations: |
  t[x,z,r] = (leg(z * dtau, position[x] - source[r], velocity[z])
              + leg(z * dtau, position[x] - receiver[r], velocity[z])) / dt
  k[x,z,r] = i32(t[x,z,r])
  late[x,z,r] = t[x,z,r] - k[x,z,r]
  image[x,z] = sum[r where abs(position[x] - (source[r] + receiver[r]) / 2) <= aperture
                   and 0 <= k[x,z,r] < S - 1](
      (1 - late[x,z,r]) * trace[r, k[x,z,r]] + late[x,z,r] * trace[r, k[x,z,r] + 1])
