"""Writes a PLINK fileset of made-up genotypes: make_fileset.py PREFIX VARIANTS SAMPLES"""

import sys
from pathlib import Path

import numpy as np

MISSING = 3


def draw(variants: int, samples: int, seed: int = 1) -> np.ndarray:
    """Copies of the first allele, by variant and sample; one call in a hundred is MISSING.

    Each haplotype mostly keeps its hidden rank from one variant to the next, so neighbours are
    correlated. About one variant in a hundred does not vary."""
    random = np.random.default_rng(seed)
    copies = np.empty((variants, samples), np.uint8)
    ranks = random.random((2, samples))
    for row in copies:
        ranks = np.where(random.random(ranks.shape) < 0.05, random.random(ranks.shape), ranks)
        frequency = 0 if random.random() < 0.01 else random.uniform(0.05, 0.6)
        row[:] = np.where(random.random(samples) < 0.01, MISSING, (ranks < frequency).sum(axis=0))
    return copies


def write(prefix: Path | str, copies: np.ndarray, padding: int = 0) -> None:
    """`padding` is the code that fills each variant's last byte."""
    variants, samples = copies.shape
    codes = np.array([3, 2, 0, 1], np.uint8)[copies]
    codes = np.pad(codes, ((0, 0), (0, -samples % 4)), constant_values=padding)
    packed = codes[:, 0::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6
    Path(f"{prefix}.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    bim = (f"1\tv{v}\t0\t{1000 * (v + 1)}\tA\tC\n" for v in range(variants))
    Path(f"{prefix}.bim").write_text("".join(bim))
    Path(f"{prefix}.fam").write_text("".join(f"f{s} s{s} 0 0 0 -9\n" for s in range(samples)))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    write(sys.argv[1], draw(int(sys.argv[2]), int(sys.argv[3])))
