description: >
  Shades a field from dark blue at its least, through red, to pale yellow at its most. The rows of
  `pixels` run from the top.
sizes: {X: 256, Y: 256}
tensors:
  field: f64[X, Y]
  pixels: u8[Y, X, 3]
constants:
  dark: [10, 10, 60]
  middle: [215, 55, 70]
  pale: [255, 250, 180]
equations: |
  least = min[i,j](field[i,j])
  span = max(max[i,j](field[i,j]) - least, 1e-300)
  t[row,i] = (field[i, Y-1-row] - least) / span for 0 <= row < Y
  pixels[row,i,c] = u8(0.5 + dark[c] + (middle[c] - dark[c]) * min(2 * t[row,i], 1)
                           + (pale[c] - middle[c]) * max(2 * t[row,i] - 1, 0))
