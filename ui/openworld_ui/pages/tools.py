"""Try and import: files in and out, and the false alarm rate."""

import io
from collections.abc import Callable, Iterator
from functools import partial

import htpy as h
import streamlit as st

from openworld import OpenWorldError, World
from openworld.export import Format, Row, export_labels, export_verdicts, write_rows
from openworld.readers import Layout, Source, Tally, column_names, ingest_batches, is_labelled, teach_file
from openworld.readers.layout import column_key
from openworld.wording import counted
from openworld_ui import surface
from openworld_ui.actions import action, author
from openworld_ui.pages import trial
from openworld_ui.uploads import FORMATS, one_class_field, pick_column, upload_box, uploaded
from openworld_ui.visit import Form, Notice, Visit
from openworld_ui.widgets import button, heading, percent

RATES = (0.001, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2)
_UPLOAD = "import_file"
_DOWNLOAD_FORMATS: dict[Format, str] = {"csv": "CSV", "jsonl": "JSON Lines"}


def draw(visit: Visit) -> None:
    surface.show("heading", heading("Try and import", "Test one item, bring files in and take results out."))
    left, right = st.columns([1.15, 1])
    with left, st.container(key="card_trial"):
        trial.draw(visit)
    for part in (_import, _rate, _downloads):
        with right, st.container(key=f"card{part.__name__}"):
            surface.guarded(partial(part, visit.world), f"failure{part.__name__}")


def _title(title: str, advice: str) -> None:
    surface.show(title, h.div[h.h2[title], h.p(".muted")[advice]])


def _import(world: World) -> None:
    _title("Import a file", FORMATS)
    if (source := upload_box(_UPLOAD, "A file to import")) is None:
        return
    layout, columns = Layout.of(world), column_names(source)
    by_key, choices = {column_key(column): column for column in columns}, dict[str, str | None]()
    if columns and world.kind == "text":
        found = by_key.get(column_key(layout.text or "text"))
        choices["text"] = pick_column("Column with the texts", columns, found, none=None if found else "Choose one")
        if not choices["text"]:
            return
    if columns:
        found = by_key.get(column_key(layout.label or "label"))
        choices["label"] = pick_column("Column with the classes", columns, found, none="None")
    labelled = is_labelled(source, Layout(kind=world.kind, label=choices.get("label")))
    teach = button("teach_upload", "primary" if labelled else "", submit=True, choices=choices)["Teach as examples"]
    ingest = button("ingest_upload", "" if labelled else "primary", text=choices.get("text"))["Add to the stream"]
    parts = (teach, ingest) if labelled else (ingest, one_class_field("Or their one class", required=True), teach)
    surface.show("import", h.form(".row")[parts])


def _rate(world: World) -> None:
    _title("False alarm rate", "The share of known items to call unknown. A higher one catches more that is new.")
    current = world.false_alarm_rate
    rate = st.select_slider("Rate", sorted({*RATES, current}), current, percent, label_visibility="collapsed")
    now, then = world.unknown_share_at(current), world.unknown_share_at(rate)
    if now is None or then is None:
        effect = "Once items arrive, you can preview its effect here."
    elif rate == current:
        effect = f"{percent(now)} of recent items are unknown at this rate."
    else:
        effect = f"{percent(then)} of recent items would be unknown, against {percent(now)} now."
    change = rate != current and button("set_rate", "primary", rate=rate)[f"Set to {percent(rate)}"]
    surface.show("effect", h.div(".row.between.unbroken")[h.p[effect], change])


def _downloads(world: World) -> None:
    _title("Download", "The examples with their labels, or every item with the verdict that it got.")
    with st.container(horizontal=True, gap="xsmall"):
        for name, rows in (("labels", export_labels), ("verdicts", export_verdicts)):
            for format, text in _DOWNLOAD_FORMATS.items():
                file = partial(_file, rows, world, format)
                st.download_button(f"{name.title()}, {text}", file, f"{name}.{format}", on_click="ignore")


def _file(rows: Callable[[World], Iterator[Row]], world: World, format: Format) -> io.BytesIO:
    write_rows(rows(world), file := io.BytesIO(), format)
    return file


def _upload() -> Source:
    if source := uploaded(_UPLOAD):
        return source
    raise OpenWorldError("Choose a file first.")


@action
def teach_upload(visit: Visit, form: Form) -> None:
    world, by = visit.world, author(visit, form)
    taught = teach_file(world, _upload(), Layout.of(world).override(**form["choices"], **form["fields"]), by=by)
    said = f"Learned from {counted(taught.total(), 'example')} of {counted(len(taught), 'class')}."
    visit.notice = Notice(f"{said} The history can undo this.")
    visit.unpin()


@action
def ingest_upload(visit: Visit, form: Form) -> None:
    world, tally = visit.world, Tally()
    for batch, receipt in ingest_batches(world, _upload(), Layout.of(world).override(text=form["text"])):
        tally.add(receipt, batch)
    visit.notice = Notice(f"Read {tally}")


@action
def set_rate(visit: Visit, form: Form) -> None:
    visit.world.false_alarm_rate = form["rate"]
    visit.notice = Notice(f"The false alarm rate is now {percent(form['rate'])}.")
    visit.unpin()
