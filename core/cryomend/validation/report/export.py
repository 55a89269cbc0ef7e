"""A validation as text, JSON and CSV."""

from __future__ import annotations

import csv
import io
from pathlib import Path
from typing import Any

import numpy as np

from cryomend.files import PathLike, write_text
from cryomend.validation.findings import Findings
from cryomend.validation.report.figures import curve_tracks, figures, json_value, residue_tracks, table

FORMAT_VERSION = 1
_SEGMENTS_IN_SUMMARY = 10
_SEGMENT_COLUMNS = ("selection", "probability", "reason", "repair", "advice", "shift")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def summary(result: Findings) -> str:
    rows = table(result)
    width = max(len(label) for label, _ in rows)
    lines = [*result.notes, ""] if result.notes else []
    lines += [f"{label:{width}}  {text:>8}" for label, text in rows] + ["", result.verdict.text]
    if result.segments:
        lines += ["", "Look at these first:"]
        for segment in result.segments[:_SEGMENTS_IN_SUMMARY]:
            lines.append(
                f"  {result.selection(segment):14} {segment.probability:4.0%}  {segment.reason}. {segment.advice}."
            )
        if (more := len(result.segments) - _SEGMENTS_IN_SUMMARY) > 0:
            lines.append(f"  and {more} more, which the report and the JSON list.")
    lines += ["", result.outlook]
    return "\n".join(lines)


def as_json(result: Findings) -> dict[str, Any]:
    half = result.curves.half
    return {
        "format_version": FORMAT_VERSION,
        "model": result.model.header.name,
        "map": result.map_name,
        "test_map": result.test_map_name,
        "depth": result.depth,
        **{figure.key: figure.value for figure in figures(result)},
        "cross_validated": result.verdict.cross_validated,
        "verdict": result.verdict.kind,
        "verdict_text": result.verdict.text,
        "notes": list(result.notes),
        "outlook": result.outlook,
        "maps_seen": [each._asdict() for each in result.model.header.maps_seen],
        "segments": _segment_rows(result),
        "fsc": _rows(curve_tracks(result)),
        "half_map_fsc": half and _rows({"resolution": 1 / half.frequency, "fsc": half.fsc}),
        "residues": _rows(residue_tracks(result)),
    }


def csv_paths(path: PathLike) -> list[Path]:
    """The four tables that `write_csv` makes: residues at `path`, and the summary, segments and FSC beside it."""
    path = Path(path)
    return [path, *(path.parent / f"{path.stem}_{part}{path.suffix}" for part in ("summary", "segments", "fsc"))]


def write_csv(result: Findings, path: PathLike) -> None:
    totals = [{"figure": figure.key, "description": figure.label, "value": figure.value} for figure in figures(result)]
    totals.append({"figure": "verdict", "description": result.verdict.text, "value": result.verdict.kind})
    tables = _rows(residue_tracks(result)), totals, _segment_rows(result), _rows(curve_tracks(result))
    for table_path, rows in zip(csv_paths(path), tables, strict=True):
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(rows[0] if rows else _SEGMENT_COLUMNS)
        writer.writerows([_inert(column, value) for column, value in row.items()] for row in rows)
        write_text(table_path, text.getvalue())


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
