"""The suites of programs, beside those of single statements in cases.py."""

import random
from typing import Any

from . import chemistry, fluids, lattice, linkage, networks, pairs, patterns, ragged, stencils
from .cases import Case
from .program import Program

KINDS: dict[str, type[Program]] = {
    "ccsd-t": chemistry.Triples,
    "ccsd": chemistry.Iteration,
    "fused": chemistry.FusedTriples,
    "networks": networks.Network,
    "fortran": patterns.Pattern,
    "sweeps": stencils.Drawn,
    "steps": stencils.Relaxation,
    "waves": stencils.Acoustic,
    "boltzmann": fluids.Boltzmann,
    "euler": fluids.Euler,
    "su3": lattice.Su3,
    "dslash": lattice.Dslash,
    "gravity": pairs.Gravity,
    "formulas": pairs.Library,
    "near-field": ragged.NearField,
    "linkage": linkage.Linkage,
    "kirchhoff": ragged.Kirchhoff,
    "peptides": ragged.Peptides,
}


def suite_programs(suite: str, seed: int) -> list[Program]:
    rng = random.Random(f"{suite} {seed}")
    suites = {  # generators: only the one asked for runs
        "ccsd-t": chemistry.triples(),
        "ccsd": chemistry.iterations(),
        "fused": chemistry.fused_triples(),
        "networks": networks.networks(rng),
        "fortran": patterns.patterns(rng),
        "sweeps": stencils.sweeps(rng),
        "steps": stencils.relaxations(rng),
        "waves": stencils.waves(rng),
        "boltzmann": fluids.boltzmann(rng),
        "euler": fluids.euler(rng),
        "su3": lattice.su3(rng),
        "dslash": lattice.dslash(rng),
        "gravity": pairs.gravity(rng),
        "formulas": pairs.formulas(rng),
        "near-field": ragged.near_fields(rng),
        "linkage": linkage.linkage(),
        "kirchhoff": ragged.migrations(rng),
        "peptides": ragged.searches(rng),
    }
    return list(suites[suite])


def restore(suite: str, fields: dict[str, Any]) -> Case | Program:
    """A case from its JSON form."""
    if "seed" in fields:  # several suites have drawn formulas of pairs
        return pairs.Drawn(**fields)
    return KINDS[suite](**fields) if suite in KINDS else Case(**fields)
