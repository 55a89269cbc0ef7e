"""Seconds for model density, correlation and Q-score, `fit-b` and `validate`, beside gemmi, Coot and Servalcat.

Each time is the best of three, with the compile cache warm. Commands are timed as whole processes.
"""

import sys
import tempfile
from pathlib import Path

import gemmi
import numpy as np
from examples import best
from peer_tools import Case, peer_parser

from cryomend.maps.correlation import residue_correlation
from cryomend.maps.fourier import FourierBox
from cryomend.maps.model_density import structure_factors
from cryomend.model.formats.convert import to_gemmi
from cryomend.model.formats.io import read_model
from cryomend.validation.scores.q_score import q_scores

REPEATS = 3
CRYOMEND = Path(sys.executable).with_name("cryomend")


def gemmi_structure_factors(structure, cell, resolution):
    calculator = gemmi.DensityCalculatorE()
    calculator.d_min = resolution
    calculator.grid.unit_cell, calculator.grid.spacegroup = gemmi.UnitCell(*cell, 90, 90, 90), gemmi.SpaceGroup("P1")
    calculator.set_refmac_compatible_blur(structure[0])
    calculator.put_model_density_on_grid(structure[0])
    return gemmi.transform_map_to_f_phi(calculator.grid, half_l=True).prepare_asu_data(resolution, calculator.blur)


def rows(case, options):
    """(job, peer, our seconds, the peer's)."""
    model, density, resolution = case.model, case.density, case.resolution
    structure, cell = to_gemmi(model), density.voxel * density.values.shape
    ours = best(lambda: structure_factors(model, FourierBox(density, resolution)))
    yield "model structure factors", "gemmi", ours, best(lambda: gemmi_structure_factors(structure, cell, resolution))
    if options.coot:
        runs = [case.peer_scores(options.coot, "coot") for _ in range(REPEATS)]
        theirs = [min(run[f"{name}_seconds"] for run in runs) for name in ("cc", "q_score")]
        ours = best(lambda: residue_correlation(model, density, resolution)), best(lambda: q_scores(model.xyz, density))
        yield "correlation by residue", "Coot", ours[0], theirs[0]
        yield "Q-score", "Coot", ours[1], theirs[1]
        yield "both", "Coot", sum(ours), sum(theirs)
    if options.servalcat:
        files = case.model_path, case.map_path, "--resolution", resolution
        theirs = best(lambda: case.servalcat_fsc(options.servalcat))
        for depth in ("fit", "quick"):
            ours = best(lambda depth=depth: case.run(CRYOMEND, "validate", *files, "--depth", depth))
            yield f"validate --depth {depth}", "servalcat fsc", ours, theirs
        ours = best(lambda: case.run(CRYOMEND, "fit-b", *files, "--out", "ours.pdb"))
        # Both start from one B, so that the model's own column can judge them where it is the truth.
        job = "refine_spa_norefmac", "--model", case.model_path, "--map", case.map_path, "--resolution", resolution
        flags = "--monlib", options.monomers, "--fix_xyz", "--bfactor", 60, "-o", "theirs"
        yield "fit-b", "Servalcat", ours, case.servalcat(options.servalcat, *job, *flags)[1]
        fits = (read_model(case.folder / name) for name in ("ours.pdb", "theirs.pdb"))
        agreement = (np.corrcoef(fit.residue_mean(fit.b), model.residue_mean(model.b))[0, 1] ** 2 for fit in fits)
        yield "  R² against the input's B", "Servalcat", *agreement


def main():
    options = peer_parser(__doc__).parse_args()
    for text in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            case = Case(text, folder)
            print(f"{case.name}: {case.model.residue_count} residues\n  {'':28}{'cryomend':>9}{'peer':>9}{'ratio':>7}")
            for job, peer, ours, theirs in rows(case, options):
                print(f"  {job:28}{ours:9.4f}{theirs:9.4f}{ours / theirs:7.2f}  {peer}", flush=True)


if __name__ == "__main__":
    main()
