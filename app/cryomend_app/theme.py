"""The light and the dark look."""

from dataclasses import asdict, dataclass
from pathlib import Path
from string import Template

from PyQt6.QtGui import QColor, QPalette
from PyQt6.QtWidgets import QApplication

ART = Path(__file__).parent / "art"


@dataclass(frozen=True)
class Theme:
    name: str
    view: str
    panel: str
    field: str
    raised: str
    line: str
    text: str
    muted: str
    faint: str
    accent: str
    on_accent: str
    selected: str
    """The outline of selected residues, the same in every view."""
    problem: str
    error: str
    ghost: str
    offer: str
    map_shade: float
    """Thin things need a darker colour to show on white."""


THEMES = {
    "dark": Theme(
        "dark", view="#0d1117", panel="#171c24", field="#10141b", raised="#252c38", line="#2e3745", text="#dfe5ee",
        muted="#8f9bad", accent="#4c9aff", on_accent="#06101f", selected="#5fe3a1", problem="#ff7a45",
        error="#ff7b72", ghost="#b083d9", faint="#566174", offer="#f5d547", map_shade=1.0,
    ),
    "light": Theme(
        "light", view="#ffffff", panel="#f2f4f7", field="#ffffff", raised="#e3e7ed", line="#ccd3dd", text="#1b2430",
        muted="#5d6979", accent="#1565d8", on_accent="#ffffff", selected="#0aa562", problem="#e0500f",
        error="#c62828", ghost="#a06cc9", faint="#a0a9b6", offer="#e8b810", map_shade=0.68,
    ),
}  # fmt: skip


def apply_theme(theme: Theme) -> None:
    role, palette = QPalette.ColorRole, QPalette(QColor(theme.raised), QColor(theme.panel))
    for colour, roles in (
        (theme.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)),
        (theme.field, (role.Base,)),
        (theme.raised, (role.AlternateBase, role.ToolTipBase)),
        (theme.accent, (role.Highlight, role.Link, role.Accent)),
        (theme.on_accent, (role.HighlightedText,)),
        (theme.muted, (role.PlaceholderText,)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(theme.faint))
    QApplication.setPalette(palette)


def style_sheet(theme: Theme) -> str:
    sheet = Template((ART / "style.qss").read_text(encoding="utf-8"))
    accent = QColor(theme.accent)
    tint = f"rgba({accent.red()}, {accent.green()}, {accent.blue()}, 50)"
    return sheet.substitute(asdict(theme), art=ART.as_posix(), tint=tint)
