"""An mmCIF category as a list of rows. None stands for `?`, and False for `.`."""

from typing import Any

import gemmi

Row = dict[str, Any]


def rows_of(block: gemmi.cif.Block, category: str) -> list[Row]:
    table = block.get_mmcif_category(category)
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def set_rows(block: gemmi.cif.Block, category: str, rows: list[Row]) -> None:
    """No rows erase the category."""
    if columns := dict.fromkeys(column for row in rows for column in row):
        block.set_mmcif_category(category, {column: [row.get(column) for row in rows] for column in columns})
    else:
        block.find_mmcif_category(category).erase()
