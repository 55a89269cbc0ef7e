"""From the project formats of earlier releases to today's."""

import re
from typing import Any

import numpy as np

from cryomend.model.model import Model, SeenMap, with_header
from cryomend.model.residue_ids import ids_of_labels

_FULL_MAP = SeenMap("f" * 16, "the full map")


def to_version_2(project: dict[str, Any]) -> set[int]:
    """Changes the fields of `project.json` in place, and returns the models that had been fitted to the test map."""
    project |= {"moved": [], "saved_as": None}
    for mark in project["marks"]:
        mark |= {end: _id_of(mark[end]) for end in ("first", "last")}
    for result in project["results"]:
        opened = result["model"] if result["opened"] else project["opened_model"]
        file = project["model_file"] if opened == project["opened_model"] else None
        result |= {"moved": [], "opened_model": opened, "model_file": file}
        if result["saw_test_map"]:
            result["figures"].pop("fsc_average_free", None)
    return {each["model"] for each in (project, *project["results"]) if each["saw_test_map"]}


def having_seen_the_full_map(model: Model) -> Model:
    return with_header(model, maps_seen=(*model.header.maps_seen, _FULL_MAP))


def _id_of(label: str) -> int:
    chain, number, insertion = re.findall(r"^(.*):(-?\d+)(.*)$", label)[0]
    return int(ids_of_labels(np.array([chain]), np.array([int(number)], np.int64), np.array([insertion]))[0])
