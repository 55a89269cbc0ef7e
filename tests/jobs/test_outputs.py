from dataclasses import replace

import cryomend
from cryomend.jobs.outputs import Outputs


def test_a_result_that_outgrew_the_pdb_format_is_not_lost(tmp_path, protein, density):
    result = cryomend.fit_b(protein, density, 3.5)
    result = Outputs(tmp_path / "a.pdb").write_model(replace(result, model=replace(protein, xyz=protein.xyz - 2000)))
    assert result.written == (tmp_path / "a.pdb.cif",) and "written as mmCIF" in result.summary()
    assert cryomend.read_model(result.written[0]).xyz.max() < -1900
