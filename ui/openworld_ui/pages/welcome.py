"""The first visit to an empty folder: from a file to a working world."""

from collections.abc import Sequence
from dataclasses import asdict

import htpy as h
import streamlit as st
from htpy import Node

from openworld.readers import (
    Layout,
    Record,
    Source,
    column_names,
    first_records,
    infer_layout,
    is_labelled,
)
from openworld.records import Kind
from openworld.wording import counted
from openworld_ui import surface
from openworld_ui.actions import action, author
from openworld_ui.items import Look
from openworld_ui.pages.tools import import_items
from openworld_ui.uploads import FORMATS, one_class_field, pick_column, upload_box
from openworld_ui.visit import Ask, Form, Notice, Visit
from openworld_ui.widgets import button, card_title, class_chip, encoder_options, heading

KINDS: dict[Kind, str] = {
    "text": "Texts",
    "table": "Table rows",
    "log": "Log lines",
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
            advice = f"Items with their classes, ten or more of each, or a log as it is. {FORMATS}"
            surface.show("file", card_title("1. Choose a file of examples", advice))
            source = upload_box(visit, _UPLOAD, "A file of examples")
        if source is None:
            starts = (button("start_empty", "link", kind=kind)[text] for kind, text in KINDS.items())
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
    choices = Layout(kind=kind, label=label)
    if columns and kind == "text":
        others = [column for column in columns if column != label]
        texts = third.multiselect("Their text is in", others, found.text if found.text in others else None)
        choices = Layout(label=label, kind=kind if len(texts) < 2 else None).override(text=texts)
    source.notes.clear()  # those on the first guess
    layout = infer_layout(source, choices)
    records = first_records(source, layout, PREVIEW_ROWS)
    labelled = is_labelled(source, layout)
    is_usual = not labelled and layout.kind == "log"
    note = "Learning can take a minute." if labelled else "Without a class, you will name them in the inbox."
    note = "These lines are what usual looks like." if is_usual else note
    one_class = not (labelled or is_usual) and one_class_field("If all are of one class, its name", required=False)
    create = button("start_world", "primary", submit=True, choices=asdict(choices))
    encoders = encoder_options(layout.kind or kind, source.encoder)
    form = h.form(".stack")[
        encoders and h.details(open=kind == "image")[h.summary["Encoder"], encoders],
        kind == "image" and h.p(".muted")["For inspection, put the good parts in a folder named good."],
        h.div(".row")[one_class, create["Create the world"], h.span(".muted")[note]],
    ]
    notes = (h.p(".muted")[note] for note in source.notes.values())
    surface.show("preview", _preview(Look(layout.kind or kind, {}, layout.order, layout.texts), records), notes, form)


def _preview(look: Look, records: Sequence[Record]) -> Node:
    shown = [(look.content(one.item, "line"), one.label and class_chip(one.label)) for one in records]
    return h.ul(class_=["lines", f"of-{look.kind}"])[(h.li[h.div(".line")[item], label] for item, label in shown)]


@action
def start_empty(visit: Visit, form: Form) -> None:
    if not form.get("sure"):
        title = f"Start a world of {KINDS[form['kind']].lower()}?"
        advice = h.p["A world holds one kind of item, for good. If you are not sure which, upload a file: it tells."]
        start = h.div(".row")[button("answer", "primary", submit=True, sure=True)["Start it"]]
        raise Ask(title, [advice, encoder_options(form["kind"]), start])
    visit.site.create_world(None, Layout(kind=form["kind"]), encoder=form.get("encoder")).close()
    visit.notice = Notice("Ready. Now import some items.")
    visit.go(page="import")


@action
def start_world(visit: Visit, form: Form) -> None:
    source, by = visit.upload(_UPLOAD), author(visit, form)
    choices = Layout(**form["choices"] | {"class_name": form["fields"].get("class_name", "").strip() or None})
    with visit.site.create_world(source, choices, by=by, encoder=form["fields"].get("encoder")) as world:
        classes = world.classes()
        visit.go(page="import" if classes else "inbox")
        if classes:
            learned = f"Learned {counted(len(classes), 'class')} from {counted(sum(classes.values()), 'example')}."
            visit.notice = Notice(" ".join([learned, *source.notes.values(), "Now try an item, or import new ones."]))
        else:
            visit.notice = import_items(world, source, Layout.of(world))
