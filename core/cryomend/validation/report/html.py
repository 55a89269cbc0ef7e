"""A validation as one HTML file that needs no network and runs no script."""

from html import escape

import numpy as np

from cryomend import __version__
from cryomend.maps.correlation import LOCAL_RADIUS
from cryomend.maps.masks import PROBE_RADIUS, SHRINK_RADIUS, SOFT_EDGE, SOFT_RADIUS
from cryomend.model.names import is_water
from cryomend.validation.findings import Findings
from cryomend.validation.report.charts import BLUE, GREEN, GREY, VERMILION, Axis, Line, chart
from cryomend.validation.report.figures import notes, table

_OPEN_CHAINS = 4
_RESIDUES_IN_A_ROW = 400
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem; margin-bottom: .2rem } h2 { font-size: 1.15rem; margin-top: 2rem }
table { border-collapse: collapse; width: 100% } tr { break-inside: avoid }
th, td { text-align: left; padding: .2rem .7rem .2rem 0; border-bottom: 1px solid #ddd; vertical-align: top;
  overflow-wrap: break-word }
.figures tr > :last-child { text-align: right; font-variant-numeric: tabular-nums }
.segments td:first-child { white-space: nowrap }
.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(20rem, 1fr)); gap: 0 2.5rem }
.verdict { border-left: 5px solid #777; background: #f4f4f4; padding: .6rem 1rem }
.sound { border-color: #009e73 } .overfitted, .not_independent { border-color: #d55e00 }
.small { color: #555; font-size: .9rem } summary { cursor: pointer; font-weight: 600; margin: .4rem 0 }
svg { width: 100%; break-inside: avoid } text { font-size: 12px; fill: #444 }
.rule { stroke: #e2e2e2 } .tick { stroke: #777 } .band { fill: #d55e00; opacity: .1 }
.line { fill: none; stroke-width: 1.6; stroke-linejoin: round; stroke-linecap: round }
"""
_METHOD = (
    f"FSC curves and phase errors are taken in a mask that is 1 within {SOFT_RADIUS:g} Å of an atom and falls to 0 "
    f"over {SOFT_EDGE:g} Å. The half-map FSC is corrected for that mask by randomising phases; its square root is the "
    "most that a true model can reach against a half map. "
    f"CC_mask uses a solvent-style mask (probe {PROBE_RADIUS} Å, shrink "
    f"{SHRINK_RADIUS} Å), and a residue's correlation the voxels within {LOCAL_RADIUS} Å of it. Clashes and rotamer "
    "outliers approximate MolProbity's: quote the wwPDB's own report for a deposition."
)


def report_html(result: Findings) -> str:
    title = escape(f"Validation of {result.model.header.name or 'a model'}")
    maps = f"Map: {result.map_name or 'unnamed'}."
    if result.test_map_name is not None:
        maps += f" Test map: {result.test_map_name or 'unnamed'}."
    told = "".join(f"<li>{escape(note)}</li>" for note in notes(result))
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title><style>{_STYLE}</style></head><body>
<h1>{title}</h1><p class="small">{escape(maps)}</p>
<p class="verdict {result.verdict.kind}">{escape(result.verdict.text)}</p>
{told and f"<ul>{told}</ul>"}
{_segments(result)}
<div class="columns">
<section><h2>Model and fit</h2>{_table("figures", ("Figure", "Value"), table(result))}</section>
<section><h2>Fourier shell correlation</h2>{_curves(result)}</section>
</div>
<h2>By residue</h2>{_tracks(result)}
<p class="small">{escape(_METHOD)} Written by cryomend {__version__}.</p>
</body></html>
"""


def _table(name: str, header: tuple[str, ...], rows: list) -> str:
    head = "".join(f"<th>{cell}</th>" for cell in header)
    body = "".join("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in rows)
    return f'<table class="{name}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'


def _segments(result: Findings) -> str:
    rows = [(result.selection(s), f"{s.probability:.0%}", s.reason, s.advice) for s in result.segments]
    listed = _table("segments", ("Residues", "Over 2 Å off", "Why", "What to try"), rows)
    return "<h2>Where to look</h2>" + (listed if rows else "") + f"<p>{escape(result.outlook)}</p>"


def _curves(result: Findings) -> str:
    curves = result.curves
    lines = [Line("Work", BLUE, curves.frequency, curves.work)]
    if curves.half and curves.free is not None:
        lines += [
            Line("Free", VERMILION, curves.frequency, curves.free),
            Line("Half maps", GREEN, curves.half.frequency, curves.half.fsc),
            Line("√ half maps", GREY, curves.frequency, np.sqrt(curves.half.at(curves.frequency)), dashed=True),
        ]
    reach = max(line.x[-1] for line in lines)
    x = Axis("Resolution (Å)", 0, reach, [(s, f"{1 / s:.1f}" if s else "∞") for s in np.linspace(0, reach, 7)])
    html = chart(lines, x, Axis("FSC", -0.1, 1, [(level, f"{level:g}") for level in (0, 0.143, 0.5, 1)]), (470, 320))
    if curves.phase_error is not None:
        line = Line("Expected phase error (°)", VERMILION, curves.frequency, curves.phase_error)
        html += chart([line], x, Axis("Phase error", 0, 100, [(a, str(a)) for a in (0, 30, 60, 90)]), (470, 220))
    return html


def _tracks(result: Findings) -> str:
    sections: list[str] = []
    for chain, residues in result.model.by_chain(~is_water(result.model)).items():
        rows = np.array_split(residues, -(-len(residues) // _RESIDUES_IN_A_ROW))
        heading = f"Chain {chain}: {len(residues)} residues, mean correlation {result.cc[residues].mean():.2f}"
        charts = "".join(_track_chart(result, row) for row in rows)
        state = " open" if len(sections) < _OPEN_CHAINS else ""
        sections.append(f"<details{state}><summary>{escape(heading)}</summary>{charts}</details>")
    return "".join(sections)


def _track_chart(result: Findings, residues: np.ndarray) -> str:
    model, position = result.model, np.arange(len(residues))
    tracks = [
        ("Error probability", VERMILION, result.error_probability),
        ("Correlation", BLUE, result.cc),
        ("Correlation with the test map, by segment", GREY, result.cc_free),
        ("Q-score", GREEN, result.qscore),
    ]
    lines = [
        Line(name, colour, position, track[residues], dashed=colour == GREY, filled=colour == VERMILION)
        for name, colour, track in tracks
        if track is not None and np.isfinite(track).any()
    ]
    bands = [
        (np.sum(residues < s.first) - 0.5, np.sum(residues <= s.last) - 0.5, f"{result.selection(s)}: {s.reason}")
        for s in result.segments
        if s.first <= residues[-1] and s.last >= residues[0]
    ]
    ticks = [(float(i), str(model.number[residues[i]])) for i in position[:: max(1, len(residues) // 16)]]
    x = Axis("Residue", -0.5, len(residues) - 0.5, ticks)
    return chart(lines, x, Axis("Scores", 0, 1, [(0, "0"), (0.5, "0.5"), (1, "1")]), (990, 190), bands)
