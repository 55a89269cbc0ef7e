"""What sort of residue the PDB's component dictionary takes a name for."""

import json
from functools import cache
from importlib.resources import files


def component_type(name: str) -> str:
    """Its `_chem_comp.type`, such as "L-peptide linking"."""
    return _types().get(name, "non-polymer")


@cache
def _types() -> dict[str, str]:
    stored = json.loads(files("cryomend_resources").joinpath("component_types.json").read_bytes())
    return {name: kind for kind, names in stored.items() for name in names.split()}
