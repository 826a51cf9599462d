"""An uploaded file as a source, and the questions about its columns."""

import streamlit as st

from openworld.readers import SUFFIXES, Source

FORMATS = "CSV, Excel, JSON, Parquet, NumPy, sound or an image. For many files, a ZIP with one folder per class."


def upload_box(key: str, prompt: str) -> Source | None:
    st.file_uploader(prompt, list(SUFFIXES), key=key, label_visibility="collapsed")
    return uploaded(key)


def uploaded(key: str) -> Source | None:
    file = st.session_state.get(key)
    return Source.from_bytes(file.name, file.getvalue()) if file else None


def pick_column(prompt: str, columns: list[str], found: str | None, *, none: str | None = None) -> str:
    """Returns "" for `none`, as a layout takes it. A select box shows its options as plain text."""
    options: list[str] = ["", *columns] if none else columns
    index = options.index(found) if found in options else 0
    return st.selectbox(prompt, options, index, format_func=lambda column: column or none or "")
