"""Coot's correlation and Q-score by residue, and their times, as JSON. Run with Coot's Python: MODEL MAP OUT"""

import json
import sys
import time
from pathlib import Path

import coot_headless_api

coot = coot_headless_api.molecules_container_t(False)
model, density = coot.read_coordinates(sys.argv[1]), coot.read_ccp4_map(sys.argv[2], False)
scores = {}
for name, measure in (("cc", coot.density_correlation_analysis), ("q_score", coot.get_q_score)):
    began = time.perf_counter()
    chains = measure(model, density).cviv
    scores[f"{name}_seconds"] = time.perf_counter() - began
    specs = [(residue.residue_spec, residue.function_value) for chain in chains for residue in chain.rviv]
    scores[name] = {f"{spec.chain_id}:{spec.res_no}{spec.ins_code}": value for spec, value in specs}
Path(sys.argv[3]).write_text(json.dumps(scores))
