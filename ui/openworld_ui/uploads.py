"""An uploaded file as a source, and the questions about its columns."""

import htpy as h
import streamlit as st
from htpy import Node

from openworld.readers import SUFFIXES, ReadOptions, Source
from openworld_ui.visit import Visit

FORMATS = "CSV, Excel, JSON, Parquet, NumPy, a log, sound or an image. For many files, a ZIP with one folder per class."
READ_OPTIONS = "How to read it"
# The options that an error may name, as the pages offer them.
REMEDIES = {
    "encoding": f"Choose its encoding under “{READ_OPTIONS}”.",
    "decimal": f"Choose the decimal mark under “{READ_OPTIONS}”.",
    "separator": f"Choose the separator under “{READ_OPTIONS}”.",
    "sheet": f"Name one under “{READ_OPTIONS}”.",
    "text": "Choose the column with the texts.",
    "label": "Choose the column with the classes, or name their one class.",
    "class_name": "Name their one class.",
    "time_format": "Import it with `openworld ingest --time-format`.",
}
_SELF_DESCRIBING = ("image", "wav", "npy", "parquet")
_ENCODINGS = {"": "utf-8", "cp1252": "cp1252", "utf-16": "utf-16"}  # what Excel writes
_SEPARATORS = {"": "As found", ",": "Comma", ";": "Semicolon", "tab": "Tab"}
_DECIMALS = {"": "As found", ".": "Point", ",": "Comma"}


def upload_box(visit: Visit, key: str, prompt: str) -> Source | None:
    """Actions find the file in `visit.uploads`."""
    visit.uploads.pop(key, None)
    if not (file := st.file_uploader(prompt, list(SUFFIXES), key=key, label_visibility="collapsed")):
        return None
    source = Source.from_bytes(file.name, file.getvalue())
    if source.format not in _SELF_DESCRIBING:
        source = Source.from_bytes(file.name, file.getvalue(), _read_options(key))
    return visit.uploads.setdefault(key, source)


def _read_options(key: str) -> ReadOptions:
    first, second, third, fourth = st.expander(READ_OPTIONS).columns(4)
    return ReadOptions(
        encoding=first.radio("Encoding", _ENCODINGS, format_func=_ENCODINGS.__getitem__, key=f"{key}_encoding") or None,
        decimal=second.radio("Decimal mark", _DECIMALS, format_func=_DECIMALS.__getitem__, key=f"{key}_mark") or None,
        separator=third.radio("Separator", _SEPARATORS, format_func=_SEPARATORS.__getitem__, key=f"{key}_gap") or None,
        sheet=fourth.text_input("Sheet", key=f"{key}_sheet") or None,
    )


def one_class_field(prompt: str, *, required: bool) -> Node:
    """For a file without labels, such as a recording of a healthy machine."""
    return h.input(name="class_name", placeholder=prompt, aria_label=prompt, required=required, autocomplete="off")


def pick_column(prompt: str, columns: list[str], found: str | None, *, none: str | None = None) -> str:
    """Returns "" for `none`, as a layout takes it. A select box shows its options as plain text."""
    options: list[str] = ["", *columns] if none else columns
    index = options.index(found) if found in options else 0
    return st.selectbox(prompt, options, index, format_func=lambda column: column or none or "")
