"""Try and import: files in and out."""

import io
from functools import partial

import htpy as h
import streamlit as st

from openworld import World, export
from openworld.readers import (
    Layout,
    Source,
    Tally,
    column_names,
    ingest_batches,
    is_labelled,
    label_file,
    layout_for,
    teach_file,
)
from openworld_ui import surface
from openworld_ui.actions import action, author, chosen_name
from openworld_ui.pages import trial
from openworld_ui.uploads import FORMATS, one_class_field, pick_column, upload_box
from openworld_ui.visit import Form, Notice, Visit
from openworld_ui.widgets import button, card_title, heading

_UPLOAD = "import_file"
_DOWNLOADS: dict[export.What, str] = {"labels": "Labels", "verdicts": "Verdicts"}
_FORMATS: dict[export.Format, str] = {
    "zip": "ZIP of class folders",
    "xlsx": "Excel",
    "csv": "CSV",
    "jsonl": "JSON Lines",
}


def draw(visit: Visit) -> None:
    surface.show("heading", heading("Try and import", "Test one item, bring files in and take results out."))
    left, right = st.columns([1.15, 1])
    with left, st.container(key="card_trial"):
        trial.draw(visit)
    for part in (_import, _downloads):
        with right, st.container(key=f"card{part.__name__}"):
            surface.guarded(partial(part, visit), f"failure{part.__name__}")


def _title(title: str, advice: str) -> None:
    surface.show(title, card_title(title, advice))


def _import(visit: Visit) -> None:
    world = visit.world
    _title("Import a file", FORMATS)
    if (source := upload_box(visit, _UPLOAD, "A file to import")) is None:
        return
    found, columns, choices = layout_for(world, source), column_names(source), dict[str, str]()
    if columns and world.kind == "text":
        choices["text"] = pick_column("Column with the texts", columns, found.text, none=None if found.text else "None")
    if columns:
        choices["label"] = pick_column("Column with the classes", columns, found.label, none="None")
    labelled = is_labelled(source, found.override(**choices))
    has_items = choices.get("text") != "" and not (columns and set(columns) <= {found.id, choices["label"]})
    teach = button("teach_upload", "primary" if labelled else "", submit=True, choices=choices)["Teach as examples"]
    ingest = button("ingest_upload", "" if labelled else "primary", choices=choices)["Add to the stream"]
    feedback = button("label_upload", "" if has_items else "primary", choices=choices)["Label stored items by id"]
    parts = (teach, ingest) if labelled else (ingest, one_class_field("Or their one class", required=True), teach)
    surface.show("import", h.form(".row")[has_items and parts, bool(labelled and found.id) and feedback])


def _downloads(visit: Visit) -> None:
    world = visit.world
    _title("Download", "The examples with their labels, or every item with the verdict that it got.")
    for what, title in _DOWNLOADS.items():
        with st.container(horizontal=True, gap="xsmall"):
            for format in export.formats_for(world, what):
                file = partial(_file, world, what, format)
                st.download_button(f"{title}, {_FORMATS[format]}", file, f"{what}.{format}", on_click="ignore")


def _file(world: World, what: export.What, format: export.Format) -> io.BytesIO:
    export.write(world, what, file := io.BytesIO(), format, for_spreadsheet=True)
    return file


def import_items(world: World, source: Source, layout: Layout) -> Notice:
    tally = Tally()
    for batch, receipt in ingest_batches(world, source, layout):
        tally.add(receipt, batch)
    if tally.first_bad:
        return Notice(f"Read {tally} The first bad one is {surface.explain(tally.first_bad)}", "mixed")
    return Notice(f"Read {tally}")


@action
def teach_upload(visit: Visit, form: Form) -> None:
    world = visit.world
    one_class = chosen_name(form, world.classes(), "class_name") if form["fields"] else None
    layout = Layout.of(world).override(**form["choices"], class_name=one_class)
    taught = teach_file(world, visit.upload(_UPLOAD), layout, by=author(visit, form))
    visit.report(taught.event_id or 0, lambda _: str(taught))


@action
def ingest_upload(visit: Visit, form: Form) -> None:
    world = visit.world
    visit.notice = import_items(world, visit.upload(_UPLOAD), Layout.of(world).override(**form["choices"]))


@action
def label_upload(visit: Visit, form: Form) -> None:
    world = visit.world
    layout = Layout.of(world).override(label=form["choices"]["label"])
    taught = label_file(world, visit.upload(_UPLOAD), layout, by=author(visit, form))
    visit.report(taught.event_id or 0, lambda event: " ".join([f"{event.summary}.", *taught.notes]))
