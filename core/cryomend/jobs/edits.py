"""The edits that need no map. Quick to import."""

import numpy as np

from cryomend.editing.residues import delete
from cryomend.errors import InputError
from cryomend.model.model import Model


def delete_selected(model: Model, selection: np.ndarray) -> Model:
    if not selection.any():
        raise InputError("Select the residues to delete first.")
    if selection.all():
        raise InputError("That would delete the whole model. Select a part of it.")
    return delete(model, selection)
