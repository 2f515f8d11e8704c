#!/usr/bin/env python3
"""Writes random proteins, and noisy spectra of some of their peptides, each titled with its own.

Masses come from the residues' atoms, so that they check the example's table."""

import argparse
import random
import re
from pathlib import Path

ATOMS = {"C": 12.0, "H": 1.00782503207, "N": 14.0030740048, "O": 15.9949146196, "S": 31.972071}
PROTON = 1.007276467
# Cysteine is carbamidomethylated. I is left out, as no mass tells it from L.
RESIDUES = """G C2H3NO  A C3H5NO  S C3H5NO2  P C5H7NO  V C5H9NO  T C4H7NO2  C C5H8N2O2S  L C6H11NO
N C4H6N2O2  D C4H5NO3  Q C5H8N2O2  K C6H12N2O  E C5H7NO3  M C5H9NOS  H C6H7N3O  F C9H9NO
R C6H12N4O  Y C9H9NO2  W C11H10N2O"""


def weigh(formula):
    return sum(ATOMS[atom] * int(n or 1) for atom, n in re.findall(r"([A-Z])(\d*)", formula))


MASSES = {letter: weigh(formula) for letter, formula in re.findall(r"(\w) (\w+)", RESIDUES)}


def spectrum(peptide, rng):
    """A fifth of the fragments are lost, and there are as many peaks of noise as of signal."""
    mass, charge = sum(map(MASSES.get, peptide)) + weigh("H2O"), rng.choice([2, 3])
    prefixes = [sum(map(MASSES.get, peptide[:k])) for k in range(1, len(peptide))]
    ions = [ion + PROTON for prefix in prefixes for ion in (prefix, mass - prefix)]
    peaks = [(mz, rng.uniform(200, 1000)) for mz in rng.sample(ions, len(ions) * 4 // 5)]
    peaks += [(rng.uniform(100, mass), rng.uniform(10, 300)) for _ in peaks]
    lines = ["BEGIN IONS", f"TITLE={peptide}", f"PEPMASS={mass / charge + PROTON:.6f}"]
    lines += [f"CHARGE={charge}+", *(f"{mz:.4f} {height:.1f}" for mz, height in sorted(peaks))]
    return "\n".join([*lines, "END IONS\n"])


def plant(proteins, spectra):
    """The text of an MGF file and of a FASTA file."""
    rng = random.Random(0)
    sequences = ["".join(rng.choices([*MASSES], k=rng.randint(200, 600))) for _ in range(proteins)]
    pieces = [p for sequence in sequences for p in re.split(r"(?<=[KR])(?!P)", sequence)]
    planted = rng.choices([piece for piece in pieces if 8 <= len(piece) <= 30], k=spectra)
    fasta = "".join(f">protein{k} drawn\n{text}\n" for k, text in enumerate(sequences))
    return "".join(spectrum(peptide, rng) for peptide in planted), fasta


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stem", help="the files are STEM.mgf and STEM.fasta")
    parser.add_argument("--proteins", type=int, default=2000)
    parser.add_argument("--spectra", type=int, default=5000)
    options = parser.parse_args()
    if min(options.proteins, options.spectra) < 1:
        parser.error("--proteins and --spectra must be positive")
    texts = plant(options.proteins, options.spectra)
    for suffix, text in zip((".mgf", ".fasta"), texts, strict=True):
        Path(options.stem + suffix).write_text(text)
