"""cryomend's scores beside those of cctbx, Servalcat and Coot. Exits 1 if one is outside its stated tolerance."""

import re
import sys
import tempfile

import numpy as np
from peer_tools import Case, peer_parser

from cryomend.maps.target import Target
from cryomend.validation.assess import assess_model, heavy_atoms
from cryomend.validation.result import Validation
from cryomend.validation.scores.q_score import q_scores

# (absolute, relative): two scores agree if they differ by no more than the sum.
TOLERANCES = {
    "cc_mask": (0.01, 0),
    "fsc_average": (0.02, 0),
    "residue_cc_rmsd": (0.02, 0),
    "q_score_0.6": (0.03, 0),
    "residue_q_rmsd": (0.06, 0),
    "ramachandran_favoured": (0.01, 0),
    "ramachandran_outliers": (0.01, 0),
    "cis_prolines": (0, 0),
    "cis_non_prolines": (0, 0),
    "twisted_peptides": (0, 0),
    "rotamer_outliers": (2.5, 0.2),
    "clashscore": (2, 0.15),
    "bond_rmsd": (0.002, 0.1),
    "angle_rmsd": (0.2, 0.1),
}


def compare(case, options):
    """(figure, peer, our value, the peer's) for each figure that a given peer computes."""
    result = Validation.of(assess_model(case.model, Target(case.density, case.resolution), depth="quick"))
    ours = result.as_json()
    if options.cctbx:
        theirs = case.peer_scores(options.cctbx, "cctbx")
        yield "residue_cc_rmsd", "cctbx", np.sqrt(np.nanmean((case.by_residue(theirs.pop("cc")) - result.cc) ** 2)), 0
        yield from ((figure, "cctbx", ours[figure], value) for figure, value in theirs.items())
    if options.servalcat:
        printed = case.servalcat_fsc(options.servalcat)[0]
        yield (
            "fsc_average",
            "Servalcat",
            ours["fsc_average"],
            float(re.search(r"FSCaverage of \S+ = (\S+)", printed)[1]),
        )
        geometry = "util", "geom", case.model_path, "--monlib", options.monomers, "--ignore_h"
        printed = case.servalcat(options.servalcat, *geometry)[0]
        for figure, row in (("bond_rmsd", "Bond distances"), ("angle_rmsd", "Bond angles")):
            yield figure, "Servalcat", ours[figure], float(re.search(rf"{row}, non H\s+\d+\s+(\S+)", printed)[1])
    if options.coot:
        atoms, theirs = heavy_atoms(case.model), case.by_residue(case.peer_scores(options.coot, "coot")["q_score"])
        q, scored = atoms.residue_mean(q_scores(atoms.xyz, case.density, sigma=0.6)), np.isfinite(theirs)
        yield "q_score_0.6", "Coot", q[scored].mean(), theirs[scored].mean()
        yield "residue_q_rmsd", "Coot", np.sqrt(np.mean((q - theirs)[scored] ** 2)), 0


def main():
    options, failed = peer_parser(__doc__).parse_args(), False
    for text in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            case = Case(text, folder)
            print(case.name)
            for figure, peer, ours, theirs in compare(case, options):
                absolute, relative = TOLERANCES[figure]
                agrees = abs(ours - theirs) <= absolute + relative * abs(theirs)
                failed |= not agrees
                print(f"  {figure:24}{ours:9.4f}{theirs:9.4f}  {peer}{'' if agrees else '  OUTSIDE TOLERANCE'}")
    return failed


if __name__ == "__main__":
    sys.exit(main())
