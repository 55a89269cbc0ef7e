"""Findings as users get them: as text, JSON, CSV and a report."""

from __future__ import annotations

import csv
import io
from pathlib import Path
from typing import Any

import numpy as np

from cryomend.files import PathLike, write_json, write_text
from cryomend.validation.findings import Findings
from cryomend.validation.report.figures import curve_tracks, figures, json_value, notes, residue_tracks, table
from cryomend.validation.report.html import report_html

FORMAT_VERSION = 1
_SEGMENTS_IN_SUMMARY = 10
_SEGMENT_COLUMNS = ("selection", "probability", "reason", "repair", "advice", "shift")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Validation(Findings):
    @classmethod
    def of(cls, findings: Findings) -> Validation:
        return cls(**vars(findings))

    def table(self) -> list[tuple[str, str]]:
        """The figures that journals ask for, as (name, value) in words."""
        return table(self)

    def summary(self) -> str:
        rows = table(self)
        width = max(len(label) for label, _ in rows)
        lines = [*told, ""] if (told := notes(self)) else []
        lines += [f"{label:{width}}  {text:>8}" for label, text in rows] + ["", self.verdict.text]
        if self.segments:
            lines += ["", "Look at these first:"]
            for segment in self.segments[:_SEGMENTS_IN_SUMMARY]:
                lines.append(
                    f"  {self.selection(segment):14} {segment.probability:4.0%}  {segment.reason}. {segment.advice}."
                )
            if (more := len(self.segments) - _SEGMENTS_IN_SUMMARY) > 0:
                lines.append(f"  and {more} more, which the report and the JSON list.")
        lines += ["", self.outlook]
        return "\n".join(lines)

    def as_json(self) -> dict[str, Any]:
        half = self.curves.half
        return {
            "format_version": FORMAT_VERSION,
            "model": self.model.header.name,
            "map": self.map_name,
            "test_map": self.test_map_name,
            "depth": self.depth,
            **{figure.key: figure.value for figure in figures(self)},
            "cross_validated": self.verdict.cross_validated,
            "verdict": self.verdict.kind,
            "verdict_text": self.verdict.text,
            "notes": notes(self),
            "outlook": self.outlook,
            "maps_seen": [each._asdict() for each in self.model.header.maps_seen],
            "segments": _segment_rows(self),
            "fsc": _rows(curve_tracks(self)),
            "half_map_fsc": half and _rows({"resolution": 1 / half.frequency, "fsc": half.fsc}),
            "residues": _rows(residue_tracks(self)),
        }

    def save_json(self, path: PathLike) -> None:
        write_json(path, self.as_json())

    def save_csv(self, path: PathLike) -> None:
        totals = [
            {"figure": figure.key, "description": figure.label, "value": figure.value} for figure in figures(self)
        ]
        totals.append({"figure": "verdict", "description": self.verdict.text, "value": self.verdict.kind})
        tables = _rows(residue_tracks(self)), totals, _segment_rows(self), _rows(curve_tracks(self))
        for table_path, rows in zip(csv_paths(path), tables, strict=True):
            text = io.StringIO()
            writer = csv.writer(text, lineterminator="\n")
            writer.writerow(rows[0] if rows else _SEGMENT_COLUMNS)
            writer.writerows([_inert(column, value) for column, value in row.items()] for row in rows)
            write_text(table_path, text.getvalue())

    def save_report(self, path: PathLike) -> None:
        write_text(path, report_html(self))


def csv_paths(path: PathLike) -> list[Path]:
    """The four tables that `save_csv` makes: residues at `path`, and the summary, segments and FSC beside it."""
    path = Path(path)
    return [path, *(path.parent / f"{path.stem}_{part}{path.suffix}" for part in ("summary", "segments", "fsc"))]


def _segment_rows(result: Findings) -> list[dict[str, Any]]:
    return [
        {"selection": result.selection(segment)}
        | {name: json_value(getattr(segment, name)) for name in _SEGMENT_COLUMNS[1:]}
        for segment in result.segments
    ]


def _rows(tracks: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    columns = [map(json_value, track.tolist()) for track in tracks.values()]
    return [dict(zip(tracks, row, strict=True)) for row in zip(*columns, strict=True)]


def _inert(column: str, value: object) -> object:
    """Text from a user's file that a spreadsheet would run as a formula gets a leading apostrophe."""
    if not isinstance(value, str) or (column == "number" and value.removeprefix("-").isdigit()):
        return value
    return "'" + value if value.startswith(_FORMULA_STARTS) else value
