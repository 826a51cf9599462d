"""The first visit to an empty folder: from a file to a working world."""

from itertools import islice

import htpy as h
import streamlit as st
from htpy import Node

from openworld.readers import (
    Layout,
    Source,
    column_names,
    create_world,
    infer_layout,
    ingest_file,
    is_labelled,
    read_records,
)
from openworld.records import Kind
from openworld.wording import counted
from openworld_ui import surface
from openworld_ui.actions import action, author
from openworld_ui.items import Look
from openworld_ui.uploads import FORMATS, one_class_field, pick_column, upload_box, uploaded
from openworld_ui.visit import Form, Notice, Visit
from openworld_ui.widgets import button, class_chip, heading

KINDS: dict[Kind, str] = {
    "text": "Texts",
    "table": "Table rows",
    "image": "Images",
    "signal": "Signals",
    "vector": "Vectors",
}
PREVIEW_ROWS = 4
_UPLOAD = "first_file"


def draw(visit: Visit) -> None:
    promise = "It learns the classes that you show it, tells you when something new turns up, and lets you name it."
    with st.container(key="narrow"):
        surface.show("heading", heading("Welcome to openworld", promise))
        with st.container(key="card_file"):
            advice = h.p(".muted")[f"Items with their classes, ten or more of each. {FORMATS}"]
            surface.show("file", h.div[h.h2["1. Choose a file of examples"], advice])
            source = upload_box(_UPLOAD, "A file of examples")
        if source is None:
            starts = (button("start_world", "link", choices={"kind": kind})[text] for kind, text in KINDS.items())
            surface.show("bare", h.p(".row.muted.apart")["No examples yet? Start with no classes:", starts])
            return
        with st.container(key="card_layout"):
            surface.show("layout", h.h2["2. Check how it is read"])
            surface.guarded(lambda: _check(source), "unreadable")


def _check(source: Source) -> None:
    found, columns = infer_layout(source), column_names(source)
    first, second, third = st.columns(3)
    kinds = list(KINDS)
    kind = first.selectbox("The items are", kinds, kinds.index(found.kind or "table"), format_func=KINDS.__getitem__)
    with second:
        label = pick_column("Their class is in", columns, found.label, none="No column") if columns else None
    with third:
        text = pick_column("Their text is in", columns, found.text) if columns and kind == "text" else None
    layout = infer_layout(source, Layout(kind=kind, label=label, text=text))
    labelled = is_labelled(source, layout)
    note = "Learning can take a minute." if labelled else "Without a class, you will name them in the inbox."
    one_class = None if labelled else one_class_field("If all are of one class, its name", required=False)
    create = button("start_world", "primary", submit=True, choices={"kind": kind, "label": label, "text": text})
    form = h.form(".row")[one_class, create["Create the world"], h.span(".muted")[note]]
    surface.show("preview", _preview(source, layout, kind), form)


def _preview(source: Source, layout: Layout, kind: Kind) -> Node:
    look = Look(kind, {})
    return h.ul(".lines")[
        (
            h.li[
                h.div(".line")[look.content(look.as_stored(record.item), "line")],
                record.label and class_chip(record.label),
            ]
            for record in islice(read_records(source, layout), PREVIEW_ROWS)
        )
    ]


@action
def start_world(visit: Visit, form: Form) -> None:
    one_class = form.get("fields", {}).get("class_name", "").strip() or None
    source, choices = uploaded(_UPLOAD), Layout(**form["choices"], class_name=one_class)
    with create_world(visit.site.folder, source, choices, by=author(visit, form)) as world:
        classes = world.classes()
        arrived = sum(len(receipt.ids) for receipt in ingest_file(world, source)) if source and not classes else 0
    if classes:
        learned = f"Learned {counted(len(classes), 'class')} from {counted(sum(classes.values()), 'example')}."
        visit.notice = Notice(f"{learned} Now try an item, or import a file of new ones.")
    else:
        visit.notice = Notice(f"Imported {counted(arrived, 'item')}." if arrived else "Ready. Now import some items.")
    visit.destination = "inbox" if arrived else "import"
