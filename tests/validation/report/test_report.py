import csv
import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from assemblies import CENTRE, assembly_map, packed_unit
from chemistry import component
from cryomend.maps.simulate import simulate_map
from cryomend.maps.target import Target
from cryomend.model.model import concatenate
from cryomend.symmetry.assembly import assembly_of
from cryomend.validation.assess import assess_model
from cryomend.validation.findings import Segment
from cryomend.validation.result import Validation, csv_paths

MARKUP, FORMULA = '<img src=x onerror="a()">', "=1+1"


@pytest.fixture(scope="module")
def result(protein, half_maps, resolution):
    found = Validation.of(assess_model(protein, Target(half_maps[0], resolution, half_maps[1]), depth="quick"))
    chain = np.where(np.arange(protein.residue_count) < 20, MARKUP, FORMULA)
    model = replace(
        protein, chain=chain, number=protein.number - protein.number[3], header=replace(protein.header, name=MARKUP)
    )
    segments = tuple(
        Segment(first, first + 4, 0.9, "It fits the map poorly", "rebuild", "Rebuild it") for first in (2, 30)
    )
    return replace(found, model=model, map_name=MARKUP, test_map_name=MARKUP, notes=(MARKUP,), segments=segments)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.texts.append(text)


def test_report_is_self_contained_and_names_stay_text(result, tmp_path):
    result.save_report(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not {"img", "script", "link"} & set(page.tags)
    assert not {"src", "href", "onerror"} & page.attributes
    assert page.tags.count("svg") == 4
    assert {MARKUP, result.verdict.text, f"{result.cc_mask:.3f}", result.selection(result.segments[0])} <= set(
        page.texts
    )


def test_json_and_csv_hold_the_same_figures(result, tmp_path):
    result.save_json(tmp_path / "scores.json")
    result.save_csv(tmp_path / "scores.csv")
    record = json.loads((tmp_path / "scores.json").read_text(encoding="utf-8"))
    residues, totals, segments, shells = (
        list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))
        for path in csv_paths(tmp_path / "scores.csv")
    )
    assert record["cc_mask"] == pytest.approx(result.cc_mask, abs=1e-4)
    assert all(row["value"] == ("" if record[row["figure"]] is None else str(record[row["figure"]])) for row in totals)
    assert [float(row["cc"]) for row in residues] == [row["cc"] for row in record["residues"]]
    assert [float(row["free"]) for row in shells] == [row["free"] for row in record["fsc"]]
    assert (record["residues"][-1]["chain"], residues[-1]["chain"]) == (FORMULA, "'" + FORMULA)
    assert segments[1]["selection"].startswith("'=")
    assert residues[0]["number"] == record["residues"][0]["number"] == "-3"


def outputs(result, tmp_path):
    """The summary, the report's text and the JSON's notes."""
    result.save_report(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    return result.summary(), " ".join(page.texts), " ".join(result.as_json()["notes"])


@pytest.mark.parametrize("depth", ["fit", "quick"])
@pytest.mark.parametrize(("sign", "value", "words"), [(1, "< 5.00", "still above 0.5"), (-1, "none", "never reaches")])
def test_a_curve_that_never_crosses_is_explained(protein, tmp_path, depth, sign, value, words):
    sharp = simulate_map(protein, 2.5)
    found = Validation.of(assess_model(protein, Target(replace(sharp, values=sign * sharp.values), 5.0), depth=depth))
    assert dict(found.table())["Map-model resolution, FSC 0.5 (Å)"] == value
    assert found.as_json()["model_resolution"] is None
    assert all(words in text for text in outputs(found, tmp_path))


def test_a_curve_that_crosses_and_a_model_without_symmetry_need_no_words(result, tmp_path):
    for text in outputs(replace(result, model_resolution=3.9), tmp_path):
        assert "map-model FSC" not in text and "unit" not in text


def test_with_symmetry_counts_are_of_one_unit_and_of_the_assembly(protein, resolution, tmp_path):
    unit, operators = packed_unit(protein, "C3")
    unit = concatenate([unit, component("ZN", CENTRE)])
    target = Target(assembly_map(unit, operators, resolution), resolution, operators=operators)
    found = Validation.of(assess_model(unit, target, depth="fit"))
    whole, record, rows = assembly_of(unit, operators), found.as_json(), dict(found.table())
    assert (record["copies"], record["residue_count"], rows["Residues, one unit"]) == (3, 53, "53")
    assert record["assembly_residue_count"] == whole.residue_count == int(rows["Residues, whole assembly"]) == 157
    assert record["assembly_heavy_atom_count"] == whole.atom_count
    assert all("of one unit" in text and "3 copies" in text for text in outputs(found, tmp_path))
