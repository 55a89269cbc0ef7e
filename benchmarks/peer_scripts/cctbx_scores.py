"""cctbx's correlations and geometry as JSON. Run with a Python that has cctbx: MODEL MAP OUT RESOLUTION

The clashscore needs molprobity.reduce and molprobity.probe beside that Python, and rotalyze its rotamer contours.
"""

import json
import subprocess
import sys
from pathlib import Path

import iotbx.mrcfile
import iotbx.pdb
import libtbx.load_env

# cctbx calls reduce and probe only when it takes them for modules of its own.
known = libtbx.env.has_module
type(libtbx.env).has_module = lambda _, name: known(name) or name in ("reduce", "probe")

from mmtbx.maps.correlation import five_cc, from_map_and_xray_structure_or_fmodel  # noqa: E402
from mmtbx.validation import clashscore, omegalyze, ramalyze, rotalyze  # noqa: E402

atoms, density = iotbx.pdb.input(sys.argv[1]).construct_hierarchy(), iotbx.mrcfile.map_reader(sys.argv[2])
atoms.atoms().reset_i_seq()
structure = atoms.extract_xray_structure(crystal_symmetry=density.crystal_symmetry())
structure.scattering_type_registry(table="electron")
reduce = [Path(sys.executable).with_name("molprobity.reduce"), "-oh", "-his", "-keep", "-noflip", "-"]
reduced = subprocess.run(reduce, input=atoms.as_pdb_string(), capture_output=True, text=True).stdout
with_hydrogens = iotbx.pdb.input(source_info=None, lines=reduced.splitlines()).construct_hierarchy()
backbone, peptides = ramalyze.ramalyze(atoms), omegalyze.omegalyze(atoms)
local = from_map_and_xray_structure_or_fmodel(structure, map_data=density.map_data(), d_min=float(sys.argv[4]))
scores = {
    "cc": {
        f"{residue.parent().id}:{residue.resid().strip()}": local.cc(
            selection=residue.atoms().extract_i_seq(), atom_radius=2.5
        )
        for residue in atoms.residue_groups()
    },
    "cc_mask": five_cc(density.map_data(), structure, float(sys.argv[4]), compute_cc_peaks=False).result.cc_mask,
    "ramachandran_favoured": backbone.percent_favored,
    "ramachandran_outliers": backbone.percent_outliers,
    "rotamer_outliers": rotalyze.rotalyze(atoms).percent_outliers,
    "cis_prolines": peptides.n_cis_proline(),
    "cis_non_prolines": peptides.n_cis_general(),
    "twisted_peptides": peptides.n_twisted_proline() + peptides.n_twisted_general(),
    "clashscore": clashscore.clashscore(with_hydrogens, keep_hydrogens=True).get_clashscore(),
}
Path(sys.argv[3]).write_text(json.dumps(scores))
