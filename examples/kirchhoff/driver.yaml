description: >
  A survey of one point diffractor, and the arithmetic after its migration. Each shot has receivers
  on both sides, and the velocity rises with depth.
sizes: {X: 256, Z: 512, R: 2048, S: 1024}
constants:
  spacing: 12.5  # metres between the positions of the image
  dt: 0.004  # seconds between samples, and between the times of the image
  channels: 32  # receivers a shot, 50 metres apart
  frequency: 20  # hertz
tensors:
  trace: f32[R, S]
  source: f32[R]
  receiver: f32[R]
  position: f32[X]
  velocity: f32[Z]
  image: f32[X, Z]
  field: f64[X, Z]
  place: f64 = 1600  # of the diffractor, in metres
  time: f64 = 1  # and its two-way vertical time
  peak: f64[3]  # the position, time and amplitude of the image's strongest point
functions:
  speed(tau): 1800 + 400 * tau
  leg(offset): sqrt(time^2 / 4 + (offset / speed(time))^2)
  ricker(t): [a = (pi * frequency * t)^2, (1 - 2 * a) * exp(-a)]
kernels:
  survey: |
    position[x] = x * spacing
    velocity[z] = speed(z * dt)
    source[r] = (r // channels + 0.5) * channels / R * (X - 1) * spacing
    receiver[r] = source[r] + 50 * (r % channels - (channels - 1) / 2)
    trace[r,s] = ricker(s * dt - leg(source[r] - place) - leg(receiver[r] - place))
  focus: |
    strongest[x] = max[z](abs(image[x,z]))
    column = argmax[x](strongest[x])
    peak[k] = [column * spacing, argmax[z](abs(image[column,z])) * dt, strongest[column]][k]
    # The root shows the weak tails beside the peak, and time runs down.
    field[x,z] = sqrt(abs(image[x, Z-1-z]))
