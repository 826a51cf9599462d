"""The half of "Try and import" that explains one item's verdict, and stores nothing."""

from typing import Any

import htpy as h
from htpy import Node

from openworld import World
from openworld.readers import Layout, Source, parse_typed, read_records
from openworld_ui import reasons, surface
from openworld_ui.actions import action
from openworld_ui.items import COMPARED_COLUMNS, Look
from openworld_ui.uploads import upload_box
from openworld_ui.visit import Form, Visit
from openworld_ui.widgets import button, card_title, rendered, score_bars

_UPLOAD = "trial_file"
_CELL = "cell:"  # a field named as its column, such as "dataset", would hide that property of its form
_PROMPTS = {
    "log": "Paste a line",
    "text": "Type or paste a text",
    "signal": "Paste one window's samples",
    "vector": "Paste its numbers",
}


def draw(visit: Visit) -> None:
    world = visit.world
    title = card_title("Try an item", "See its verdict and the reason. Nothing is stored.")
    form = visit.pin("typed", None, lambda: rendered(_form(world)))
    surface.show("typed", title, form)
    source = upload_box(visit, _UPLOAD, "A file whose first item to try")
    if typed := visit.pin("tried", source and source.name, str):  # whichever came last, the typing or the file
        surface.show("tried", typed)
    elif source:
        surface.guarded(lambda: surface.show("tried", _result(world, _first_item(world, source))), "unreadable")


def _form(world: World) -> Node:
    if world.kind == "image":
        return None
    if world.kind == "table":
        latest = world.items(status="example", limit=1) or world.items(status="unknown", limit=1)
        if not latest or len(latest[0].content) > COMPARED_COLUMNS:
            return None
        look, row = Look.of(world), latest[0].content
        fields: Node = h.div(".fields")[(_field(name, row[name], name in look.prose) for name in look.in_order(row))]
    else:
        prompt = _PROMPTS[world.kind]
        fields = h.textarea(name="item", rows=3, required=True, placeholder=prompt, aria_label=prompt)
    check = h.div(".row")[button("try_item", "primary", submit=True)["Try it"], h.span(".muted")["or upload one below"]]
    return h.form(".stack", data_draft="trial")[fields, check]


def _field(column: str, example: Any, is_prose: bool) -> Node:
    name, text = _CELL + column, "" if example is None else str(example)
    return h.label[h.small[column], h.textarea(name=name, rows=2)[text] if is_prose else h.input(name=name, value=text)]


def _first_item(world: World, source: Source) -> Any:
    return next(read_records(source, Layout.of(world))).item


def _result(world: World, item: Any) -> Node:
    explanation = world.explain(item)
    look = Look.explaining(world, explanation)
    resembled = [(name, score, "") for name, score in explanation.scores.items() if score]
    return h.div(".stack.tried")[
        h.h2[reasons.verdict_line(explanation)],
        not explanation.scores and h.p(".muted")["There are no classes yet, so every item is unknown."],
        reasons.subject(look, explanation),
        (h.h3["Resemblance"], score_bars(resembled)) if resembled else None,
        reasons.nearest(look, explanation),
    ]


@action
def try_item(visit: Visit, form: Form) -> None:
    world, fields = visit.world, form["fields"]
    cells = {name.removeprefix(_CELL): cell for name, cell in fields.items()}
    item = parse_typed(cells if world.kind == "table" else fields["item"], Layout.of(world))
    visit.unpin()
    source = visit.uploads.get(_UPLOAD)
    visit.pin("tried", source and source.name, lambda: rendered(_result(world, item)))
