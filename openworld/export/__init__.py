"""A world's labels and verdicts, as files that other programs and spreadsheets open."""

from openworld.export.files import Format, What, formats_for, to_json, write, write_rows
from openworld.export.rows import VERDICT_COLUMNS, Row, export_verdicts, verdict_rows

__all__ = [
    "VERDICT_COLUMNS",
    "Format",
    "Row",
    "What",
    "export_verdicts",
    "formats_for",
    "to_json",
    "verdict_rows",
    "write",
    "write_rows",
]
