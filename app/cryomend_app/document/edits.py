"""Edits of the selection that need no engine."""

from dataclasses import replace

import numpy as np

from cryomend.errors import InputError
from cryomend.jobs.edits import delete_selected
from cryomend.model.selection import select_residues
from cryomend_app.document.document import Document, Mark
from cryomend_app.document.residues import residue_text


def delete_selection(document: Document) -> None:
    model, selection = document.model, document.selection
    if model is None:
        return
    rest = delete_selected(model, selection)
    count = int(selection.sum())
    title = f"Delete {residue_text(model, int(selection.argmax())) if count == 1 else f'{count} residues'}"
    document.edit(title, model=rest)
    # The residues either side stay selected, ready for Build gap.
    beside = np.append(selection[1:], False) | np.append(False, selection[:-1])
    document.select((beside & np.isin(model.chain, model.chain[selection]))[~selection])


def delete_unseen(document: Document) -> None:
    """Frozen residues stay, and so do those marked as checked."""
    unseen = document.unseen()
    if document.model and document.options.freeze:
        unseen &= ~select_residues(document.model, document.options.freeze)
    if not unseen.any():
        raise InputError("The map shows every residue that is not frozen or marked as checked.")
    document.select(unseen)
    delete_selection(document)


def mark_selection(document: Document, note: str | None = None) -> None:
    """Mark it as checked. With no note, a marked one is unmarked."""
    if not document.model or not document.segment:
        raise InputError("Select one segment first.")
    first, last = document.segment
    old = document.mark_over(first, last)
    others = tuple(mark for mark in document.state.marks if mark is not old)
    if old and note is None:
        document.edit("Unmark", marks=others)
    else:
        mark = old or Mark(*document.model.residue_id[[first, last]].tolist())
        document.edit("Mark as checked", marks=(*others, replace(mark, note=note or "")))
