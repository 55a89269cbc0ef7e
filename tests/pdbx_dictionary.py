"""Checks an mmCIF file against the PDBx dictionary of Debian's libcifpp-data."""

import os
import re
from functools import cache
from pathlib import Path

import gemmi
import pytest

DICTIONARY = Path("/usr/share/libcifpp/mmcif_pdbx.dic")
# The component dictionary holds this table, so a model need not.
EXTERNAL = "_chem_comp_atom."
# Parents that only a polymer's atoms can have. The PDB's own files give ligands none.
OF_POLYMERS = re.compile(r"child: +_atom_site\.\S+\s+parent: _(entity_poly_seq|pdbx_poly_seq_scheme)\.")


@cache
def _validator():
    messages = []
    ddl = gemmi.cif.Ddl(logger=messages.append, use_context=False, use_linked_groups=True, use_mandatory=True)
    ddl.read_ddl(gemmi.cif.read(str(DICTIONARY)))
    return ddl, messages


def _messages(document):
    ddl, messages = _validator()
    messages.clear()
    ddl.validate_cif(document)
    return [message for message in messages if EXTERNAL not in message]


def violations(document):
    """Unknown items, wrong values, repeated keys, and missing mandatory items or parents."""
    if not DICTIONARY.exists() and not os.environ.get("REQUIRE_PDBX_DICTIONARY"):
        pytest.skip("Debian's libcifpp-data is not installed")
    polymers = gemmi.cif.read_string(document.as_string())
    atoms = polymers[0].find_mmcif_category("_atom_site.")
    for row in reversed([row for row, label in enumerate(atoms.find_column("label_seq_id")) if label == "."]):
        atoms.remove_row(row)
    found = [message for message in _messages(document) if not OF_POLYMERS.search(message)]
    return found + [message for message in _messages(polymers) if OF_POLYMERS.search(message)]
