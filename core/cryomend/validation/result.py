"""Findings as users get them: with their reports."""

from __future__ import annotations

from typing import Any

from cryomend.files import PathLike, write_json, write_text
from cryomend.validation.findings import Findings
from cryomend.validation.report import export
from cryomend.validation.report.figures import table
from cryomend.validation.report.html import report_html


class Validation(Findings):
    @classmethod
    def of(cls, findings: Findings) -> Validation:
        return cls(**vars(findings))

    def table(self) -> list[tuple[str, str]]:
        """The figures that journals ask for, as (name, value) in words."""
        return table(self)

    def summary(self) -> str:
        return export.summary(self)

    def as_json(self) -> dict[str, Any]:
        return export.as_json(self)

    def save_json(self, path: PathLike) -> None:
        write_json(path, self.as_json())

    def save_csv(self, path: PathLike) -> None:
        export.write_csv(self, path)

    def save_report(self, path: PathLike) -> None:
        write_text(path, report_html(self))
