"""Each run is a process of its own, with a cache folder of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cryomend.cli.main import main
from cryomend.sequence.alignment import letters_of

REPORT = """
import hashlib, json, sys
from numba.extending import is_jitted

ours = [module for name, module in sys.modules.items() if name.startswith("cryomend.")]
found = {each for module in ours for each in vars(module).values() if is_jitted(each)}
kernels = [each for each in found if each.stats.cache_path]
print(json.dumps({
    "result": hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest(),
    "compiled": sum(len(each.stats.cache_misses) for each in kernels),
    "several_signatures": [each.__name__ for each in kernels if len(each.signatures) > 1],
}))
"""
EVERY_JOB = """
import sys
import numpy as np
import cryomend
from cryomend.building.repairs import Repairer
from cryomend.engine.settings import Settings
from cryomend.maps.simulate import simulate_map
from cryomend.maps.target import Target

model = cryomend.read_model(sys.argv[1])
density, options = simulate_map(model, 3.5, noise=0.5), {"effort": "quick", "threads": 1}
start = cryomend.dock(model.keep_residues(np.abs(model.number - 31) > 2), density, 3.5, threads=1).model
result = cryomend.refine(start, density, 3.5, sequence={"": sys.argv[2]}, validate=True, **options)
registered = cryomend.register(model, density, 3.5, select="A:7-14", **options)
repairer = Repairer(result.model, Target(density, 3.5), Settings())
offers = repairer.rebuild(27, 33) + repairer.rotamers(10) + repairer.flip_peptide(20) + repairer.registers(6, 16)
arrays = [result.model.xyz, result.model.b, result.validation.error_probability, result.validation.qscore]
arrays += [registered.model.xyz, repairer.pull(50, model.xyz[50] + 1).xyz, *(offer.model.xyz for offer in offers)]
"""
ONE_KERNEL = """
import numpy as np
from cryomend.maps.density_map import DensityMap
from cryomend.maps.masks import soft_mask

arrays = [soft_mask(DensityMap(np.zeros((9, 9, 9)), np.ones(3), np.zeros(3)), np.ones((1, 3)))]
"""
DAMAGE = {
    "emptied": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "overwritten": lambda data: data[: len(data) // 3] + b"\xcc" * 64 + data[len(data) // 3 + 64 :],
}


def run(script, cache, *arguments):
    command, environment = [sys.executable, "-c", script + REPORT, *arguments], {"CRYOMEND_CACHE": str(cache)}
    return json.loads(subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, check=True).stdout)


def test_a_fresh_compile_gives_what_the_cache_does_with_one_signature_a_kernel(tmp_path, protein):
    arguments = Path(__file__).parent / "data" / "small.pdb", letters_of(protein.residue_name)
    fresh, cached = (run(EVERY_JOB, tmp_path, *arguments) for _ in range(2))
    assert fresh["compiled"] > 15 and cached["compiled"] == 0
    assert fresh["result"] == cached["result"]
    assert fresh["several_signatures"] == []


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_made_again(tmp_path, suffix):
    fresh = run(ONE_KERNEL, tmp_path)
    assert fresh["compiled"] == 1
    (path,) = tmp_path.rglob(f"*.{suffix}")
    for spoil in DAMAGE.values():
        path.write_bytes(spoil(path.read_bytes()))
        assert run(ONE_KERNEL, tmp_path) == fresh
    assert run(ONE_KERNEL, tmp_path) == fresh | {"compiled": 0}


def test_the_doctor_reports_and_deletes_a_damaged_file(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CRYOMEND_CACHE", str(tmp_path))
    run(ONE_KERNEL, tmp_path)
    assert main(["doctor"]) == 0
    (path,) = tmp_path.rglob("*.nbc")
    path.write_bytes(DAMAGE["overwritten"](path.read_bytes()))
    assert main(["doctor"]) == 1 and "PROBLEM  Compile cache: 1 of the files" in capsys.readouterr().out
    assert main(["doctor"]) == 0 and not path.exists()
