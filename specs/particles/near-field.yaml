description: >
  The near field of the fast multipole method: the potential q/r and its gradient at each body, from
  the bodies of the leaf cells that neighbour its own. Bodies are sorted by leaf, and a leaf may be
  empty. Bodies at one place do not act on each other.
sizes: {N: 262144, L: 4096, E: 97336}  # bodies, leaves, and entries of the lists of neighbours
types: {T: f32}
tensors:
  x: T[N, 3]
  q: T[N]
  leaf: i32[N]
  first_body: i32[L+1]  # leaf l holds the bodies from first_body[l] up to first_body[l+1]
  first_neighbour: i32[L+1]
  neighbour: i32[E]  # a leaf is one of its own neighbours
  potential: T[N]
  gradient: T[N, 3]
equations: |
  d[i,j,c] = x[j,c] - x[i,c]
  r2[i,j] = d[i,j,c] * d[i,j,c]
  inverse[i,j] = rsqrt(r2[i,j])
  potential[i] = sum[first_neighbour[leaf[i]] <= e < first_neighbour[leaf[i]+1],
                     first_body[neighbour[e]] <= j < first_body[neighbour[e]+1]
                     where r2[i,j] > 0](q[j] * inverse[i,j])
  gradient[i,c] = sum[first_neighbour[leaf[i]] <= e < first_neighbour[leaf[i]+1],
                      first_body[neighbour[e]] <= j < first_body[neighbour[e]+1]
                      where r2[i,j] > 0](q[j] * inverse[i,j]^3 * d[i,j,c])
