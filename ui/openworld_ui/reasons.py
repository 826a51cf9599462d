"""Why an item got its verdict, in the same form wherever it is asked."""

import htpy as h
from htpy import Element, Node

from openworld.records import Explanation, Item
from openworld_ui import pictures
from openworld_ui.actions import action, apply_label
from openworld_ui.items import IMAGE_SIDE, Look, Size
from openworld_ui.visit import Ask, Form, Visit
from openworld_ui.widgets import button, class_chip, confidence, meter, name_field, verdict_chip

NEAREST_SHOWN = {"text": 5, "table": 3, "image": 5, "signal": 4, "vector": 4, "log": 5}


def verdict_line(explanation: Explanation) -> Element:
    verdict = explanation.verdict
    if verdict.label is not None:
        return h.span["Recognised as ", verdict_chip(verdict), confidence(verdict)]
    closest = verdict.closest and [" closest to ", class_chip(verdict.closest), confidence(verdict)]
    return h.span[verdict_chip(verdict), closest]


def subject(look: Look, explanation: Explanation) -> Element:
    """The item itself. A table row stands beside its nearest examples, as it says little alone."""
    content = explanation.content
    if explanation.heatmap is not None:
        return h.div(".large")[inspected(explanation, "large")]
    if look.shape != "table":
        return h.div(".large")[look.content(content, "large")]
    others = [(class_chip(item.label or ""), item.content) for item in explanation.nearest[: NEAREST_SHOWN["table"]]]
    note = "Beside its nearest examples." + (" The marked columns differ most." if look.unusual else "")
    return h.div(".large.stack")[look.compare([("This item", content), *others]), others and h.small(".muted")[note]]


def inspected(explanation: Explanation, size: Size) -> Element:
    """A photo with its heatmap over it, beside the nearest good part."""
    side, good = IMAGE_SIDE[size], explanation.reference
    marked = pictures.thumbnail(explanation.content, side, explanation.heatmap)
    return h.div(".inspected")[
        h.figure[marked, h.figcaption["Red where it differs"]],
        good is not None and h.figure[pictures.thumbnail(good.content, side), h.figcaption["The nearest good part"]],
    ]


def nearest(look: Look, explanation: Explanation) -> Node:
    if look.shape == "table" or not explanation.nearest:
        return None
    examples = explanation.nearest[: NEAREST_SHOWN[look.shape]]
    return h.section(".stack.nearest")[h.h3["Nearest examples"], look.grid(examples, labels=True)]


def choices(explanation: Explanation, do: str, *, hotkeys: bool = False) -> Element:
    """A button for each likely class."""
    return h.div(".choices")[
        (
            button(do, "plain", {"data-hotkey": hotkeys and str(number)}, known=name)[
                hotkeys and h.kbd[number], h.bdi[name], any(explanation.scores.values()) and meter(score)
            ]
            for number, (name, score) in enumerate(explanation.scores.items(), 1)
        )
    ]


def correct_button(item: Item) -> Element:
    return button("correct", "link", item=item.id, shown_label=item.label)["Change"]


@action
def correct(visit: Visit, form: Form) -> None:
    if "name" in form:
        apply_label(visit, form, {form["item"]: form["shown_label"]})
        return
    world = visit.world
    item, explanation = world.item(form["item"]), world.explain_stored(form["item"])
    body = (
        h.p["Labelled ", class_chip(item.label)] if item.label else h.p[verdict_line(explanation)],
        subject(Look.explaining(world, explanation), explanation),
        Look.of(world).caption(item, with_id=True),
        h.div(".row")[
            name_field(world.classes(), "Name a new class, or pick one", in_dialog=True),
            button("answer", "primary", submit=True)["Label"],
        ],
        choices(explanation, "answer"),
    )
    raise Ask("What is this item?", body)
