"""Figure 3 of DiMaio et al. 2015: do scores against a map that refinement never saw tell good models from bad?

Each case gives models of varied quality: its start, the start morphed into the map, quick refinements of it with all or
only some stretches free to move, and the reference. B factors are fitted to the training map. Models that share a test
map are ranked together, by Spearman's correlation with the share of Cα within 1 Å of the reference.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import spearmanr

import cryomend
from cryomend.energy.b_factors import fit_b_factors
from cryomend.maps.mrc import read_map
from cryomend.maps.target import Target
from cryomend.model.formats.io import read_model
from cryomend.placement.place import place_model

SCORES = {"integrated_fsc_free": "Free integrated FSC", "phase_error": "Expected phase error (°)"}
FREE_SHARES = (0.3, 0.6, 1.0, 1.0)
STRETCH = 20


def varied_models(start, reference, density, resolution, excluded):
    yield from (start, place_model(start, Target(density, resolution)).model, reference)
    stretch = np.arange(start.residue_count) // STRETCH
    for seed, share in enumerate(FREE_SHARES):
        free = np.random.default_rng(seed).permutation(stretch[-1] + 1)[stretch] <= share * stretch[-1]
        options = {"select": free, "seed": seed, "effort": "quick", "exclude_fragments": excluded}
        yield cryomend.refine(start, density, resolution, **options).model


def percent_within_1a(model, reference):
    def alphas(one):
        return {one.label(residue): one.xyz[atom] for residue, atom in enumerate(one.atoms_named("CA")) if atom >= 0}

    truth = alphas(reference)
    return 100 * np.mean(
        [np.linalg.norm(xyz - truth[label]) < 1 for label, xyz in alphas(model).items() if label in truth]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+", metavar="START,REFERENCE,MAP,TEST_MAP,RESOLUTION")
    parser.add_argument("--exclude-fragments", type=Path, default=(), metavar="FILE")
    parser.add_argument("--plot", type=Path, metavar="FILE.png")
    options = parser.parse_args()
    groups = defaultdict(list)
    for case in options.cases:
        start, reference, train, test, resolution = case.split(",")
        start, reference, train, resolution = (
            read_model(start),
            read_model(reference),
            read_map(train),
            float(resolution),
        )
        for model in varied_models(start, reference, train, resolution, options.exclude_fragments):
            model = fit_b_factors(model, Target(train, resolution))
            record = cryomend.validate(model, train, resolution, test_map=test, depth="fit").as_json()
            groups[resolution, test].append([percent_within_1a(model, reference), *(record[key] for key in SCORES)])

    tables = [(f"{resolution:g} Å", np.array(rows)) for (resolution, _), rows in sorted(groups.items())]
    print(f"{'map':8}{'models':>8}", *(f"{key:>20}" for key in SCORES))
    for name, table in [*tables, ("all", np.concatenate([table for _, table in tables]))]:
        print(f"{name:8}{len(table):8}", *(f"{spearmanr(table[:, 0], score).statistic:20.2f}" for score in table.T[1:]))
    if options.plot:
        figure = Figure((9, 3.8), layout="constrained")
        for column, (axes, title) in enumerate(zip(figure.subplots(1, 2), SCORES.values(), strict=True), 1):
            for (name, table), marker in zip(tables, "os^Dv" * len(tables), strict=False):
                axes.scatter(table[:, 0], table[:, column], 18, marker=marker, label=name)
            axes.set(xlabel="Cα within 1 Å (%)", ylabel=title)
        axes.legend()
        figure.savefig(options.plot, dpi=110)


if __name__ == "__main__":
    main()
