"""A model as plain arrays, to be stored exactly and without pickle."""

import json
from collections.abc import Mapping
from dataclasses import asdict

import numpy as np

from cryomend.errors import InputError
from cryomend.model.model import ATOM_FIELDS, RESIDUE_FIELDS, AtomAddress, Header, Link, Model, SeenMap

VERSION = 1
_KINDS = {"xyz": "f", "b": "f", "occupancy": "f", "charge": "iuf", "number": "i", "hetero": "b"}


def model_to_arrays(model: Model) -> dict[str, np.ndarray]:
    """Arrays for `numpy.savez`."""
    header = asdict(model.header) | {"version": VERSION}
    text = json.dumps(header, default=lambda value: value.tolist())
    arrays = {name: getattr(model, name) for name in (*ATOM_FIELDS, *RESIDUE_FIELDS, "residue_start")}
    return arrays | {"header": np.frombuffer(text.encode(), np.uint8)}


def model_from_arrays(arrays: Mapping[str, np.ndarray]) -> Model:
    """The model that `model_to_arrays` stored. Arrays that do not make one raise an InputError."""
    try:
        fields = {name: arrays[name] for name in (*ATOM_FIELDS, *RESIDUE_FIELDS, "residue_start")}
        model = Model(header=_header(json.loads(arrays["header"].tobytes())), **fields)
        _check(model)
    except (KeyError, ValueError, TypeError, IndexError, AttributeError) as error:
        raise InputError(f"A stored model is damaged ({error}). Open an earlier copy.") from None
    return model


def _header(stored: dict) -> Header:
    if stored["version"] > VERSION:
        raise InputError("This model was stored by a newer cryomend. Upgrade to open it.")
    return Header(
        name=str(stored["name"]),
        links=tuple(
            Link(AtomAddress(**link["first"]), AtomAddress(**link["second"]), link["kind"]) for link in stored["links"]
        ),
        sequences={chain: tuple(names) for chain, names in stored["sequences"].items()},
        notes=tuple(stored["notes"]),
        operators=None if stored["operators"] is None else np.array(stored["operators"], float).reshape(-1, 4, 4),
        metadata=str(stored["metadata"]),
        maps_seen=tuple(SeenMap(*map(str, seen)) for seen in stored.get("maps_seen", ())),
    )


def _check(model: Model) -> None:
    for name in ATOM_FIELDS + RESIDUE_FIELDS:
        array = getattr(model, name)
        count = model.atom_count if name in ATOM_FIELDS else model.residue_count
        if array.shape != ((count, 3) if name == "xyz" else (count,)) or array.dtype.kind not in _KINDS.get(name, "U"):
            raise ValueError(f"{name} has the wrong shape or type")
    start = model.residue_start
    if start.dtype.kind != "i" or start.shape != (model.residue_count + 1,):
        raise ValueError("residue_start has the wrong shape or type")
    if start[0] != 0 or start[-1] != model.atom_count or (np.diff(start) <= 0).any():
        raise ValueError("its residues do not divide its atoms")
    if not np.isfinite(model.xyz).all():
        raise ValueError("a coordinate is not a number")
