"""A model as plain arrays, to be stored exactly and without pickle."""

import json
from collections.abc import Mapping
from dataclasses import asdict

import numpy as np

from cryomend.errors import InputError
from cryomend.model.model import ANNOTATIONS, ATOM_FIELDS, RESIDUE_FIELDS, AtomAddress, Header, Link, Model, SeenMap

VERSION = 1
_STORED = tuple(name for name in (*ATOM_FIELDS, *RESIDUE_FIELDS, "residue_start") if name not in ANNOTATIONS)


def model_to_arrays(model: Model) -> dict[str, np.ndarray]:
    """Arrays for `numpy.savez`."""
    links = [asdict(link) for link in model.header.links]
    header = vars(model.header) | {"version": VERSION, "links": links, "sequences": dict(model.header.sequences)}
    text = json.dumps(header, default=lambda value: value.tolist())
    return {name: getattr(model, name) for name in _STORED} | {"header": np.frombuffer(text.encode(), np.uint8)}


def model_from_arrays(arrays: Mapping[str, np.ndarray]) -> Model:
    """The model that `model_to_arrays` stored. Where it has no residue ids, its labels give them."""
    try:
        header = _header(json.loads(arrays["header"].tobytes()))
        model = Model(header=header, **{name: arrays[name] for name in _STORED if name in arrays})
        if not np.isfinite(model.xyz).all():
            raise ValueError("a coordinate is not a number")
    except (KeyError, ValueError, TypeError, IndexError, AttributeError, InputError) as error:
        raise InputError(
            f"A stored model is damaged or from a newer cryomend ({error}). Open an earlier copy."
        ) from None
    return model


def _header(stored: dict) -> Header:
    if stored["version"] > VERSION:
        raise ValueError(f"it is of version {stored['version']}")
    return Header(
        name=str(stored["name"]),
        links=tuple(
            Link(AtomAddress(**link["first"]), AtomAddress(**link["second"]), link["kind"], bool(link.get("across")))
            for link in stored["links"]
        ),
        sequences={chain: tuple(names) for chain, names in stored["sequences"].items()},
        notes=tuple(stored["notes"]),
        operators=None if stored["operators"] is None else np.array(stored["operators"], float).reshape(-1, 4, 4),
        metadata=str(stored["metadata"]),
        maps_seen=tuple(SeenMap(*map(str, seen)) for seen in stored.get("maps_seen", ())),
        b_column=stored.get("b_column", ""),
    )
