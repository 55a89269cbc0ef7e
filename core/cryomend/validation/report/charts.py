"""Line charts as inline SVG, with no script."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from cryomend.model.along_chain import runs_of

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#777777"
_LEFT, _RIGHT, _TOP, _BOTTOM = 40, 16, 28, 38


class Line(NamedTuple):
    name: str
    colour: str
    x: np.ndarray
    y: np.ndarray
    dashed: bool = False
    filled: bool = False


class Axis(NamedTuple):
    title: str
    low: float
    high: float
    ticks: list[tuple[float, str]]


def chart(
    lines: list[Line], x: Axis, y: Axis, size: tuple[int, int], bands: Sequence[tuple[float, float, str]] = ()
) -> str:
    """`bands` are shaded ranges of x, each with the text that shows on hovering."""
    width, height = size
    right, bottom = width - _RIGHT, height - _BOTTOM

    def across(value: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.interp(value, [x.low, x.high], [_LEFT, right]))

    def up(value: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.interp(value, [y.low, y.high], [bottom, _TOP]))

    parts = [f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{escape(y.title)} by {escape(x.title)}">']
    for value, text in y.ticks:
        parts.append(f'<path class="rule" d="M{_LEFT} {up(value):.1f}H{right}"/>')
        parts.append(_text(_LEFT - 6, up(value) + 4, text, "end"))
    for value, text in x.ticks:
        parts.append(f'<path class="tick" d="M{across(value):.1f} {bottom}v4"/>')
        parts.append(_text(across(value), bottom + 16, text, "middle"))
    parts.append(_text((_LEFT + right) / 2, height - 4, x.title, "middle"))
    legend = _LEFT
    for line in lines:
        style = f'stroke="{line.colour}"' + (' stroke-dasharray="4 3"' if line.dashed else "")
        for low, high in runs_of(np.isfinite(line.y)):
            xs, ys = across(line.x[low : high + 1]), up(line.y[low : high + 1])
            points = " ".join(f"{a:.1f} {b:.1f}" for a, b in zip(xs, ys, strict=True))
            parts.append(f'<path class="line" {style} d="M{points}h0"/>')
            if line.filled:
                parts.append(f'<path fill="{line.colour}" opacity=".25" d="M{points}V{bottom}H{xs[0]:.1f}"/>')
        parts.append(f'<path class="line" {style} d="M{legend} 10h18"/>' + _text(legend + 23, 14, line.name, "start"))
        legend += 40 + int(6.2 * len(line.name))
    for first, last, text in bands:
        place = (
            f'x="{across(first):.1f}" y="{_TOP}" width="{across(last) - across(first):.1f}" height="{bottom - _TOP}"'
        )
        parts.append(f'<rect class="band" {place}><title>{escape(text)}</title></rect>')
    return "".join(parts) + "</svg>"


def _text(x: np.ndarray | float, y: np.ndarray | float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'
